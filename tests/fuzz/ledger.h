/* What one client has asked, against which each reply is held to the protocol's promises. */
#ifndef TESTS_FUZZ_LEDGER_H
#define TESTS_FUZZ_LEDGER_H

#include "tests/fuzz/message.h"

#define LEDGER_MAX_REQUESTS 1024
#define LEDGER_MAX_HANDLE 16

/* Ids start here, clear of those that a raw input is likely to use. */
#define LEDGER_FIRST_ID 1000

struct ledger_entry {
    unsigned kind;
    bool is_owed, is_answered, has_failed;
    bool must_fail, must_be_zero, is_self_acknowledging;
    uint64_t handle; /* of the stream, or the new buffer; 0 if it is not followed */
    uint64_t size;
    uint32_t epoch;
};

/* A handle's epoch ends when it is made again, released or acknowledged. */
struct ledger_handle {
    uint32_t epoch;
    bool is_buffer;
    uint64_t size;
    uint64_t last_success, first_failure; /* ids, within the epoch */
};

/* Zero it to start. */
struct ledger {
    bool is_partial; /* requests were sent that it has not seen */
    size_t count, owed;
    struct ledger_handle handles[LEDGER_MAX_HANDLE];
    struct ledger_entry entries[LEDGER_MAX_REQUESTS];
};

/* The request's id is 0, or the next one. */
void ledger_add_request(struct ledger *ledger, const WireRequest *request);
void ledger_add_reply(struct ledger *ledger, const WireReply *reply);

#endif
