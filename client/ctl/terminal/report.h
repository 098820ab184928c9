/*
 * Messages on standard error. A failure ends the program on the spot: the daemon takes back what
 * a client held, and at_quick_exit() removes an unfinished file. Every message is escaped as a
 * whole, so callers may put any text of the user's in it.
 */
#ifndef CLIENT_CTL_TERMINAL_REPORT_H
#define CLIENT_CTL_TERMINAL_REPORT_H

#include <stddef.h>

#define EXIT_USAGE 2

void report(const char *format, ...) __attribute__((format(printf, 1, 2)));
void fail(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void fail_usage(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));

/* Sets the command whose --help fail_usage() points to. */
void report_set_command(const char *name);

/* Fails with the library's message if `status` is negative; otherwise returns it. */
int check(int status);

/* Fails if an allocation gave NULL; otherwise returns it. */
void *check_memory(void *memory) __attribute__((returns_nonnull));

/* Flushes standard output, and fails if any write to it was lost. */
void check_stdout(void);

#endif
