#include "base/utf8.h"

#include <string.h>

enum escape_style {
    ESCAPE_NOTHING,
    ESCAPE_FOR_MESSAGE,
    ESCAPE_REVERSIBLY,
};

/* This holds one character, or the escape that stands for it, and a terminator. */
#define SPELLING_SIZE 16

size_t utf8_decode(const void *bytes, size_t length, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *units = bytes;
    size_t size = units[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)units[0] << 24));
    if (size > 4 || size > length || (units[0] & 0xc0) == 0x80)
        return 0;
    *character = size == 1 ? units[0] : units[0] & 0x7fu >> size;
    for (size_t i = 1; i < size; i++) {
        if ((units[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (units[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character < 0xe000;
    return *character < least[size] || *character > 0x10ffff || surrogate ? 0 : size;
}

static bool character_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0);
}

bool utf8_is_unsafe(uint32_t character)
{
    static const uint32_t ranges[][2] = {{0x61c, 0x61c},   {0x200b, 0x200b}, {0x200e, 0x200f},
                                         {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff},
                                         {0xfff9, 0xfffb}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return character_is_control(character);
}

bool utf8_is_plain(const void *bytes, size_t length)
{
    for (size_t at = 0, taken; at < length; at += taken) {
        uint32_t character;
        taken = utf8_decode((const uint8_t *)bytes + at, length - at, &character);
        if (taken == 0 || character_is_control(character))
            return false;
    }
    return true;
}

/* Writes what stands for the first character, and returns how many bytes that used up. */
static size_t character_spell(char spelling[SPELLING_SIZE], const char *bytes, size_t length,
                              enum escape_style style)
{
    uint32_t character = 0;
    size_t size = utf8_decode(bytes, length, &character);
    bool is_reversible = style == ESCAPE_REVERSIBLY;
    if (is_reversible && (*bytes == '\\' || *bytes == '\n')) {
        snprintf(spelling, SPELLING_SIZE, "\\%c", *bytes == '\n' ? 'n' : '\\');
    } else if (is_reversible && (size == 0 || (size == 1 && character_is_control(character)))) {
        snprintf(spelling, SPELLING_SIZE, "\\x%02x", (unsigned char)*bytes);
    } else if (size == 0 || character == 0) {
        memcpy(spelling, "?", 2);
    } else if (style != ESCAPE_NOTHING && utf8_is_unsafe(character)) {
        snprintf(spelling, SPELLING_SIZE, "\\u%04x", character);
    } else {
        memcpy(spelling, bytes, size);
        spelling[size] = '\0';
    }
    return size ? size : 1;
}

static void text_copy(char *text, size_t size, const char *bytes, size_t length,
                      enum escape_style style)
{
    size_t used = 0;
    for (size_t at = 0; at < length;) {
        char spelling[SPELLING_SIZE];
        at += character_spell(spelling, bytes + at, length - at, style);
        size_t added = strlen(spelling);
        if (used + added >= size)
            break;
        memcpy(text + used, spelling, added);
        used += added;
    }
    text[used] = '\0';
}

void utf8_repair(char *text, size_t size, const void *bytes, size_t length)
{
    text_copy(text, size, bytes, length, ESCAPE_NOTHING);
}

void utf8_escape(char *text, size_t size, const void *bytes, size_t length)
{
    text_copy(text, size, bytes, length, ESCAPE_FOR_MESSAGE);
}

void utf8_print_escaped(FILE *file, const char *string)
{
    for (size_t at = 0, length = strlen(string); at < length;) {
        char spelling[SPELLING_SIZE];
        at += character_spell(spelling, string + at, length - at, ESCAPE_REVERSIBLY);
        fputs(spelling, file);
    }
}
