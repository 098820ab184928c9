#include "client/ctl/terminal/text.h"

#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "client/ctl/terminal/report.h"

static bool draws_blocks;

void text_init(void)
{
    setlocale(LC_CTYPE, "");
    draws_blocks = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    /* Names are UTF-8 in any locale, and wcwidth() knows their widths only in such a one. */
    if (!draws_blocks)
        setlocale(LC_CTYPE, "C.UTF-8");
}

struct text text_format(const char *format, ...)
{
    struct text text;
    va_list list;
    va_start(list, format);
    vsnprintf(text.chars, sizeof text.chars, format, list);
    va_end(list);
    return text;
}

void text_append(struct text *text, const char *format, ...)
{
    size_t length = strlen(text->chars);
    va_list list;
    va_start(list, format);
    vsnprintf(text->chars + length, sizeof text->chars - length, format, list);
    va_end(list);
}

int32_t text_next(const char **string)
{
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*string)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return -bytes[0];
    int more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    int32_t character = bytes[0] & 0x3f >> more;
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return -bytes[0];
        character = character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < least[more] || character > 0x10ffff || surrogate)
        return -bytes[0];
    *string += more;
    return character;
}

bool text_is_unsafe(int32_t character)
{
    static const int32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                        {0x200b, 0x200b}, {0x200e, 0x200f}, {0x2028, 0x202e},
                                        {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xfff9, 0xfffb}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return false;
}

void text_print(FILE *file, const char *string)
{
    while (*string) {
        const char *start = string;
        int32_t character = text_next(&string);
        if (character == '\\')
            fputs("\\\\", file);
        else if (character == '\n')
            fputs("\\n", file);
        else if (character >= 0 && !text_is_unsafe(character))
            fwrite(start, 1, (size_t)(string - start), file);
        else if (character < 0x80)
            fprintf(file, "\\x%02x", (unsigned char)*start);
        else
            fprintf(file, "\\u%04x", (unsigned)character);
    }
}

char *text_escape(const char *string)
{
    char *escaped = NULL;
    size_t size;
    FILE *file = check_memory(open_memstream(&escaped, &size));
    text_print(file, string);
    return check_memory(fclose(file) == 0 ? escaped : NULL);
}

static unsigned character_width(int32_t character)
{
    int width = wcwidth(character);
    return width < 0 ? 1 : (unsigned)width;
}

unsigned text_width(const char *string)
{
    unsigned width = 0;
    while (*string)
        width += character_width(text_next(&string));
    return width;
}

size_t text_fit(const char *string, unsigned columns)
{
    const char *end = string, *next = string;
    unsigned width = 0;
    while (*next && (width += character_width(text_next(&next))) <= columns)
        end = next;
    return (size_t)(end - string);
}

struct text text_bar(unsigned columns, double solid, double shaded)
{
    struct text bar = {""};
    for (unsigned column = 0; column < columns; column++) {
        /* Anything above zero shows. */
        double threshold = column ? (column + 0.5) / columns : 0;
        if (solid > threshold)
            text_append(&bar, "%s", draws_blocks ? "\u2588" : "#");
        else if (shaded > threshold)
            text_append(&bar, "%s", draws_blocks ? "\u2591" : "-");
        else
            text_append(&bar, " ");
    }
    return bar;
}

struct screen text_screen(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        return (struct screen){24, 80};
    return (struct screen){size.ws_row, size.ws_col};
}
