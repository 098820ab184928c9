/*
 * Text for a terminal. Other people choose the names and commands that we print, so whatever
 * could move the cursor, reorder a line or hide in it is written as an escape instead.
 */
#ifndef CLIENT_CTL_TERMINAL_TEXT_H
#define CLIENT_CTL_TERMINAL_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A short string that can be returned by value and used within the same statement. */
struct text {
    char chars[512];
};

struct screen {
    unsigned rows, columns;
};

/* Learns from the locale whether bars may be drawn with block characters. */
void text_init(void);

struct text text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
void text_append(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Takes one character off the front of a string that is not empty. A byte that is not valid UTF-8
 * comes back negated. */
int32_t text_next(const char **string);

/* Control characters, invisible ones, and those that set the direction of writing. */
bool text_is_unsafe(int32_t character);

void text_print(FILE *file, const char *string);

/* What text_print() would write, to release with free(). */
char *text_escape(const char *string);

/* The columns that an escaped string takes, and the bytes of it that fit in `columns`. */
unsigned text_width(const char *string);
size_t text_fit(const char *string, unsigned columns);

/* A bar of `columns` (at most 100): solid up to the fraction `solid`, then shaded up to `shaded`.
 */
struct text text_bar(unsigned columns, double solid, double shaded);

/* The terminal's size, or 24 by 80 if `fd` is not one. */
struct screen text_screen(int fd);

#endif
