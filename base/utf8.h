/*
 * Text that other people chose is arbitrary bytes. These functions make it safe to put in protobuf
 * strings, JSON, logs and terminals.
 */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Reads the first character of `length` bytes, where `length` is not 0. Returns how many bytes the
 * character takes, or 0 if they are not well-formed UTF-8. */
size_t utf8_decode(const void *bytes, size_t length, uint32_t *character);

/* Control characters, invisible characters and those that set the direction of writing are unsafe:
 * they can move the cursor, hide in a line or reorder it. */
bool utf8_is_unsafe(uint32_t character);

/* Tells whether the bytes are well-formed UTF-8 without control characters. */
bool utf8_is_plain(const void *bytes, size_t length);

/* Copies as much as fits in `size` as terminated UTF-8, with '?' for each NUL or ill-formed byte.
 */
void utf8_repair(char *text, size_t size, const void *bytes, size_t length);

/* Repairs likewise, and writes unsafe characters as \uXXXX. Escaping twice changes nothing more, so
 * this suits messages, which may pass through several layers. */
void utf8_escape(char *text, size_t size, const void *bytes, size_t length);

/* Prints a string so that no two strings look alike. It uses the escapes \\ and \n, \xNN for other
 * ASCII controls and for ill-formed bytes, and \uXXXX for the remaining unsafe characters. */
void utf8_print_escaped(FILE *file, const char *string);

#endif
