#include "client/ctl/session/load.h"

#include <errno.h>
#include <stdlib.h>

#include "client/ctl/session/staging.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/progress.h"
#include "client/ctl/terminal/report.h"

#define HOST_STEP (UINT64_C(1) << 20) /* elements between updates of the progress bar */
#define FIRST_CHUNK_BYTES (UINT64_C(64) << 10)
#define LARGEST_CHUNK_BYTES (UINT64_C(256) << 20)

struct load {
    struct input *input;
    struct session *session;
    int place;
    const char *reason;
    size_t element_size;
    struct staging staging; /* unless the place is the host */
};

static struct gpuoffload_buffer *load_allocate(const struct load *load, uint64_t size)
{
    struct gpuoffload_buffer *buffer;
    int status = session_try_buffer(load->session, load->place, size, &buffer);
    if (status != -EDQUOT && status != -ENOMEM) {
        check(status);
        return buffer;
    }
    const struct input *input = load->input;
    uint64_t known = input->length_unknown ? input->consumed : array_bytes(&input->array);
    fail("%s (%s%s) does not fit in memory: %s%s%s", input->label,
         number_bytes((double)known).chars, input->length_unknown ? " so far" : "",
         gpuoffload_error(), load->reason ? "; it cannot be streamed because " : "",
         load->reason ?: "");
}

/* Reads until the buffer is full or the input ends, and returns the number of bytes. */
static uint64_t load_fill(struct load *load, struct gpuoffload_buffer *buffer)
{
    bool direct = load->place == GPUOFFLOAD_HOST;
    uint64_t step = (direct ? HOST_STEP : load->staging.capacity) * load->element_size;
    uint64_t done = 0, size = gpuoffload_buffer_size(buffer), got = step;
    struct gpuoffload_operation *pending = NULL;
    for (uint64_t piece = 0; got == step; piece++, done += got) {
        uint64_t wanted = size - done < step ? size - done : step;
        struct gpuoffload_view slot =
            direct ? gpuoffload_bytes(buffer, done, wanted)
                   : staging_view(&load->staging, piece, GPUOFFLOAD_UINT8, wanted);
        got = slot.shape[0] =
            input_read(load->input, view_data(slot), wanted / load->element_size) *
            load->element_size;
        operation_finish(pending);
        pending = direct || !got
                      ? NULL
                      : copy_start(load->session, gpuoffload_bytes(buffer, done, got), slot);
        progress_advance(got);
    }
    operation_finish(pending);
    return done;
}

/* It gathers chunks until the length is known and then joins them, so it briefly needs twice the
 * space. */
static struct gpuoffload_buffer *load_unknown_length(struct load *load)
{
    struct gpuoffload_view *chunks = NULL;
    size_t count = 0;
    uint64_t total = 0;
    for (uint64_t size = FIRST_CHUNK_BYTES; load->input->length_unknown; count++) {
        struct gpuoffload_buffer *chunk = load_allocate(load, size);
        chunks = check_memory(reallocarray(chunks, count + 1, sizeof *chunks));
        chunks[count] = gpuoffload_bytes(chunk, 0, load_fill(load, chunk));
        total += chunks[count].shape[0];
        if (8 * size <= total && size < LARGEST_CHUNK_BYTES)
            size *= 2;
    }
    struct gpuoffload_buffer *whole = load_allocate(load, total);
    for (uint64_t i = 0, offset = 0; i < count; offset += chunks[i++].shape[0]) {
        struct gpuoffload_view destination = gpuoffload_bytes(whole, offset, chunks[i].shape[0]);
        operation_finish(copy_start(load->session, destination, chunks[i]));
        gpuoffload_buffer_free(chunks[i].buffer);
    }
    free(chunks);
    return whole;
}

struct gpuoffload_buffer *input_load(struct input *input, struct session *session, int place,
                                     const char *reason)
{
    struct load load = {input, session, place, reason, gpuoffload_dtype_size(input->array.dtype)};
    if (place != GPUOFFLOAD_HOST)
        staging_open(&load.staging, session, load.element_size,
                     input->length_unknown ? UINT64_MAX : array_count(&input->array));
    progress_begin(array_bytes(&input->array));
    struct gpuoffload_buffer *buffer;
    if (input->length_unknown) {
        buffer = load_unknown_length(&load);
    } else {
        buffer = load_allocate(&load, array_bytes(&input->array));
        load_fill(&load, buffer);
    }
    progress_end();
    staging_close(&load.staging);
    return session_keep(session, buffer);
}
