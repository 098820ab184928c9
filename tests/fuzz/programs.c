/* Sends the daemon operations whose programs are valid, or nearly so. */
#include "tests/fuzz/peer.h"
#include "tests/fuzz/program_work.h"
#include "tests/fuzz/work.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct choices choices = {data, size};
    struct peer *peer = peer_connect(0);
    peer_furnish(peer);
    WireRequest *request = peer_request(peer, choose_program_kind(&choices));
    choose_program_request(&choices, request);
    request->stream = HANDLE_STREAM;
    uint64_t id = request->id;
    for (int spoiled = 0; spoiled < 4 && choose_rarely(&choices, 4); spoiled++)
        message_spoil(&request->base, &choices);
    request->id = request->id == id ? id : 0;
    choose_contents(&choices, peer->memory, peer->memory_size);
    peer_send(peer, request);
    peers_wait();
    peers_finish();
    return 0;
}
