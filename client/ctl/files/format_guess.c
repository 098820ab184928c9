#include "client/ctl/files/format_guess.h"

#include <string.h>

#include "base/utf8.h"
#include "client/ctl/terminal/text.h"

#define MAGIC(string) string, sizeof(string) - 1
#define LOAD_AND_SAVE "load it in Python and save one array with numpy.save()"
#define UNZIP                                                                                      \
    "list its arrays with 'unzip -l FILE.npz', and get one as .npy with 'unzip FILE.npz NAME.npy'"

static const struct {
    const char *magic;
    size_t size;
    struct guessed_format format;
} signatures[] = {
    {MAGIC("PK\x03\x04"), {"a zip archive, such as a .npz", UNZIP}},
    {MAGIC("PK\x05\x06"), {"an empty zip archive, such as a .npz", "it holds no .npy"}},
    {MAGIC("\x1f\x8b\x08"), {"gzip-compressed", "pipe it in with 'zcat FILE |' and read -"}},
    {MAGIC("\x28\xb5\x2f\xfd"), {"zstd-compressed", "pipe it in with 'zstdcat FILE |' and read -"}},
    {MAGIC("\xfd\x37zXZ"), {"xz-compressed", "pipe it in with 'xzcat FILE |' and read -"}},
    {MAGIC("BZh9"), {"bzip2-compressed", "pipe it in with 'bzcat FILE |' and read -"}},
    {MAGIC("\x89HDF\r\n"), {"an HDF5 file", LOAD_AND_SAVE}},
    {MAGIC("PAR1"), {"a Parquet file", LOAD_AND_SAVE}},
    {MAGIC("MATLAB "), {"a MATLAB file", LOAD_AND_SAVE}},
    {MAGIC("\x80\x04\x95"), {"a Python pickle", LOAD_AND_SAVE}},
    {MAGIC("\x80\x05\x95"), {"a Python pickle", LOAD_AND_SAVE}},
    {MAGIC("version https://git-lfs"), {"a Git LFS pointer", "fetch the file with 'git lfs pull'"}},
    {MAGIC("\xef\xbf\xbdNUMPY"), {"a .npy damaged by conversion as text", "copy it as binary"}},
    {MAGIC("\xc2\x93NUMPY"), {"a .npy damaged by conversion as text", "copy it as binary"}},
};

static const struct guessed_format plain_text = {
    "text, such as CSV",
    "convert it with numpy.save('FILE.npy', numpy.loadtxt('FILE', delimiter=','))",
};

/* Text has no control characters except for spacing and colours. Most of its bytes are valid UTF-8,
 * even if it is in an 8-bit encoding. */
static bool bytes_are_text(const unsigned char *bytes, size_t size)
{
    /* For UTF-16 it is enough to look at the low byte of each character. */
    bool wide = size >= 4 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    struct text start = {""};
    size_t length = 0, invalid = 0;
    for (size_t i = wide ? 2 + (bytes[0] == 0xfe) : 0; i < size; i += wide ? 2 : 1) {
        if (bytes[i] < ' ' && (!bytes[i] || !strchr("\t\n\r\033", bytes[i])))
            return false;
        if (length + 1 < sizeof start.chars)
            start.chars[length++] = (char)bytes[i];
    }
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t taken = utf8_decode(start.chars + at, length - at, &character);
        invalid += taken == 0;
        at += taken ?: 1;
    }
    return 4 * invalid < length;
}

const struct guessed_format *format_guess(const unsigned char *start, size_t size)
{
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (size >= signatures[i].size && !memcmp(start, signatures[i].magic, signatures[i].size))
            return &signatures[i].format;
    return bytes_are_text(start, size) ? &plain_text : NULL;
}
