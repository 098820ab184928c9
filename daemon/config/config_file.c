/*
 * Reads the configuration file with inih. inih's limits are fixed when it is compiled, and it
 * passes over what exceeds them in silence: it cuts a line at 200 bytes, which five GPUs' UUIDs
 * exceed, and a section's name at 49. It also takes an indented line as part of the value before.
 * So each line is tidied before inih sees it, and the value and the section are taken from the
 * whole line.
 */
#include "daemon/config/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#define LINE_SIZE (2 * CONFIG_TEXT_SIZE)

struct reading {
    struct config *config;
    FILE *file;
    int line;
    char text[LINE_SIZE];    /* the present line, without its comment */
    char section[LINE_SIZE]; /* the present section's name */
    struct error *error;     /* the first error, which ends the reading */
};

/* Returns the next byte, with any kind of line end as '\n'. */
static int reading_next_byte(struct reading *reading)
{
    int c = getc(reading->file);
    if (c != '\r')
        return c;
    if ((c = getc(reading->file)) != '\n')
        ungetc(c, reading->file);
    return '\n';
}

/* Turns a byte order mark or no-break space that ends the text into a space. Returns the length. */
static size_t text_soften_end(char *text, size_t length)
{
    static const char *const spaces[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\xaf"};
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++) {
        size_t size = strlen(spaces[i]);
        if (length >= size && memcmp(text + length - size, spaces[i], size) == 0) {
            text[length - size] = ' ';
            return length - size + 1;
        }
    }
    return length;
}

/* Reads the next line into `text`, without its comment. Returns false at the end or on an error. */
static bool reading_fill_text(struct reading *reading)
{
    char *text = reading->text;
    size_t length = 0;
    int c = reading_next_byte(reading);
    if (c == EOF)
        return false;
    reading->line++;
    int quote = 0, last = 0; /* the quote that opened the value, and the last byte but blanks */
    for (bool comment = false; c != EOF && c != '\n'; c = reading_next_byte(reading)) {
        if (c == quote || (!quote && (c == '"' || c == '\'') && (last == '=' || last == ':')))
            quote ^= c;
        last = isblank(c) ? last : c;
        comment =
            comment || (!quote && (c == '#' || c == ';') && (!length || isblank(text[length - 1])));
        if (c == '\0')
            error_format(reading->error, -EINVAL, "the file is not UTF-8 text (is it UTF-16?)");
        else if (length == LINE_SIZE - 1)
            error_format(reading->error, -EINVAL, "the line is longer than %d bytes",
                         LINE_SIZE - 2);
        if (reading->error->code)
            return false;
        if (!comment) {
            text[length] = (char)c;
            length = text_soften_end(text, length + 1);
        }
    }
    text[length] = '\0';
    return true;
}

/* Hands inih the start of the next line, without its indentation. Text after a section's name is an
 * error, because inih would ignore it. */
static char *reading_next_line(char *line, int size, void *context)
{
    struct reading *reading = context;
    if (reading->error->code || !reading_fill_text(reading))
        return NULL;
    const char *start = reading->text + strspn(reading->text, " \t\f\v");
    const char *rest = *start == '[' ? strchr(start, ']') : NULL;
    if (rest)
        snprintf(reading->section, sizeof reading->section, "%.*s", (int)(rest - start - 1),
                 start + 1);
    if (rest && !strchr("#;", *(rest += 1 + strspn(rest + 1, " \t")))) {
        error_format(reading->error, -EINVAL, "\"%s\" goes on a line after the section's", rest);
        return NULL;
    }
    snprintf(line, (size_t)size - 1, "%s", start);
    return line;
}

/* Drops the spaces, then the matching quotes, around `text`. */
static void text_unwrap(char *bare, size_t size, const char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t", text[length - 1]))
        length--;
    bool quoted = length >= 2 && strchr("\"'", *text) && text[length - 1] == *text;
    snprintf(bare, size, "%.*s", (int)length - 2 * quoted, text + quoted);
}

static int reading_take(void *context, const char *section, const char *key, const char *start)
{
    (void)section;
    (void)start;
    struct reading *reading = context;
    const char *value = reading->text + strcspn(reading->text, "=:") + 1;
    char bare_section[CONFIG_TEXT_SIZE], bare_value[LINE_SIZE];
    text_unwrap(bare_section, sizeof bare_section, reading->section);
    text_unwrap(bare_value, sizeof bare_value, value);
    reading->config->source.line = reading->line;
    int status = config_set(reading->config, bare_section, key, bare_value, reading->error);
    reading->config->source.line = 0;
    if (status == 0)
        return 1;
    error_prefix(reading->error, "%s", key);
    return 0;
}

int config_read(struct config *config, const char *path, struct error *error)
{
    struct reading reading = {config, fopen(path, "re"), .error = error};
    error->code = 0;
    config->source.path = path;
    int bad_line =
        reading.file ? ini_parse_stream(reading_next_line, &reading, reading_take, &reading) : -1;
    int cause = bad_line < 0 || ferror(reading.file) ? errno : 0;
    if (reading.file)
        fclose(reading.file);
    if (cause)
        return error_set(error, -cause, "cannot read %s: %s", path, strerror(cause));
    if (bad_line > 0 && (bad_line < reading.line || !error->code))
        return error_set(error, -EINVAL, "%s:%d: expected [section] or key = value", path,
                         bad_line);
    if (error->code)
        error_prefix(error, "%s:%d", path, reading.line);
    return error->code;
}
