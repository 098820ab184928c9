#include "client/ctl/files/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/files/npy.h"
#include "client/ctl/terminal/report.h"

#define MAX_HEADER_SIZE (16u << 20)
#define PIPE_SIZE (1 << 20)

/* Returns fewer than `size` bytes only at the end of the file. */
static size_t input_fill(struct input *input, unsigned char *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(input->fd, bytes + done, size - done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){input->fd, POLLIN}, 1, -1);
        else if (errno != EINTR)
            fail("cannot read %s: %s", input->label, strerror(errno));
    }
    return done;
}

static size_t input_take(struct input *input, void *bytes, size_t size)
{
    size_t early = input->ahead_size - input->ahead_used;
    early = early < size ? early : size;
    memcpy(bytes, input->ahead + input->ahead_used, early);
    input->ahead_used += early;
    return early + input_fill(input, (unsigned char *)bytes + early, size - early);
}

static void header_take(struct input *input, void *bytes, size_t size)
{
    size_t got = input_take(input, bytes, size);
    if (got < size)
        fail("%s is truncated inside its .npy header: expected %zu more bytes, found %zu",
             input->label, size, got);
}

static void header_read(struct input *input, enum gpuoffload_dtype dtype)
{
    unsigned char start[NPY_MAGIC_SIZE + 2], length[4] = {0};
    header_take(input, start, sizeof start);
    unsigned major = start[NPY_MAGIC_SIZE], minor = start[NPY_MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0)
        fail("%s has .npy format version %u.%u; the versions supported are 1.0, 2.0 and 3.0",
             input->label, major, minor);
    header_take(input, length, major == 1 ? 2 : 4);
    uint32_t size = length[0] | length[1] << 8 | length[2] << 16 | (uint32_t)length[3] << 24;
    if (size > MAX_HEADER_SIZE)
        fail("%s has a damaged .npy header: it claims %" PRIu32 " bytes", input->label, size);

    char *dict = check_memory(malloc(size + 1));
    header_take(input, dict, size);
    struct npy_header header = npy_parse(dict, size, input->label, dtype);
    free(dict);
    if (dtype && dtype != header.array.dtype)
        fail("%s is a .npy file of %s, but --dtype says %s; leave --dtype out", input->label,
             gpuoffload_dtype_name(header.array.dtype), gpuoffload_dtype_name(dtype));
    input->array = header.array;
    input->swapped = header.swapped;
}

static void input_recognise(struct input *input, enum gpuoffload_dtype dtype, const char *raw_hint)
{
    size_t size = input->ahead_size = input_fill(input, input->ahead, sizeof input->ahead);
    bool cut_magic = !dtype && size && size < NPY_MAGIC_SIZE;
    size_t magic_size = cut_magic ? size : NPY_MAGIC_SIZE;
    if (size >= magic_size && memcmp(input->ahead, NPY_MAGIC, magic_size) == 0) {
        header_read(input, dtype);
        return;
    }
    if (!dtype && size == 0)
        fail("%s is empty, not a .npy file", input->label);
    const struct guessed_format *format = format_guess(input->label, input->ahead, size);
    if (format)
        fail("%s is not %s but %s; %s", input->label, dtype ? "raw elements" : "a .npy file",
             format->name, format->advice);
    if (!dtype)
        fail("%s is not a .npy file; %s", input->label, raw_hint);
    input->array = (struct array){.dtype = dtype, .rank = 1};
    input->length_unknown = true;
}

static __attribute__((noreturn)) void fail_trailing(const struct input *input, const char *amount)
{
    fail("%s has %s of trailing data after its %s array of shape %s; a .npy file holds one array",
         input->label, amount, gpuoffload_dtype_name(input->array.dtype),
         array_shape_text(&input->array).chars);
}

/* Called once it is known that the elements take `found` bytes. */
static void input_check_length(struct input *input, uint64_t found)
{
    const char *type = gpuoffload_dtype_name(input->array.dtype);
    size_t size = gpuoffload_dtype_size(input->array.dtype);
    if (input->length_unknown) {
        if (found % size)
            fail("%s has %" PRIu64 " bytes, not a whole number of %s elements of %zu bytes",
                 input->label, found, type, size);
        input->array.shape[0] = found / size;
        input->length_unknown = false;
    }
    uint64_t expected = array_bytes(&input->array);
    if (found < expected)
        fail("%s is truncated: expected %" PRIu64 " bytes of data (%s, shape %s), found %" PRIu64,
             input->label, expected, type, array_shape_text(&input->array).chars, found);
    if (found > expected)
        fail_trailing(input, text_format("%" PRIu64 " bytes", found - expected).chars);
}

void input_open(struct input *input, const char *path, enum gpuoffload_dtype dtype,
                const char *raw_hint)
{
    bool standard = strcmp(path, "-") == 0;
    *input = (struct input){
        .label = standard ? "standard input" : path,
        .fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NOCTTY),
    };
    struct stat file;
    if (input->fd < 0 || fstat(input->fd, &file) < 0)
        fail("cannot open %s: %s", input->label, strerror(errno));
    if (S_ISDIR(file.st_mode))
        fail("%s is a directory, not a .npy file", input->label);
    if (isatty(input->fd))
        fail("%s is a terminal; give a file, or pipe one in", input->label);
    /* These calls are only hints. A larger pipe lets its writer go on while we submit a piece. */
    if (S_ISFIFO(file.st_mode))
        fcntl(input->fd, F_SETPIPE_SZ, PIPE_SIZE);
    posix_fadvise(input->fd, 0, 0, POSIX_FADV_SEQUENTIAL);

    input_recognise(input, dtype, raw_hint);
    /* Files in /proc say that they are empty, so they count as pipes. */
    off_t position = lseek(input->fd, 0, SEEK_CUR);
    input->rewindable = S_ISREG(file.st_mode) && position >= 0 && position <= file.st_size;
    if (input->rewindable) {
        input->start = position - (off_t)(input->ahead_size - input->ahead_used);
        input_check_length(input, (uint64_t)(file.st_size - input->start));
    }
}

void input_close(struct input *input)
{
    close(input->fd);
}

static void elements_swap(void *elements, size_t size, uint64_t count)
{
    uint16_t *shorts = elements;
    uint32_t *words = elements;
    uint64_t *longs = elements;
    for (uint64_t i = 0; size == 2 && i < count; i++)
        shorts[i] = __builtin_bswap16(shorts[i]);
    for (uint64_t i = 0; size == 4 && i < count; i++)
        words[i] = __builtin_bswap32(words[i]);
    for (uint64_t i = 0; size == 8 && i < count; i++)
        longs[i] = __builtin_bswap64(longs[i]);
}

uint64_t input_read(struct input *input, void *elements, uint64_t count)
{
    size_t size = gpuoffload_dtype_size(input->array.dtype);
    uint64_t left =
        input->length_unknown ? UINT64_MAX : array_bytes(&input->array) - input->consumed;
    uint64_t wanted = count * size < left ? count * size : left;
    size_t got = wanted ? input_take(input, elements, wanted) : 0;
    input->consumed += got;
    unsigned char extra;
    if (got < wanted)
        input_check_length(input, input->consumed);
    else if (got == left && !input->rewindable && input_take(input, &extra, 1))
        fail_trailing(input, "bytes");
    if (input->swapped)
        elements_swap(elements, size, got / size);
    return got / size;
}

void input_rewind(struct input *input)
{
    if (lseek(input->fd, input->start, SEEK_SET) < 0)
        fail("cannot read %s again: %s", input->label, strerror(errno));
    input->consumed = 0;
    input->ahead_used = input->ahead_size;
}
