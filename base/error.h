/* A failure as it travels between layers: an errno value and a sentence naming the cause. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <errno.h>

#define ERROR_MESSAGE_SIZE 384

struct error {
    int code; /* 0, or a negative errno value */
    char message[ERROR_MESSAGE_SIZE];
};

void error_format(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

/*
 * Fills in `error` and yields the negative `code`, so that a function can end with
 * `return error_set(...)`. `code` is evaluated twice, the second time after errno may have
 * changed. A macro, because static analysis does not follow a result through a variadic call.
 */
#define error_set(error, code, ...) (error_format(error, code, __VA_ARGS__), (code))

/* Puts some context and ": " in front of the message. */
void error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* Returns -ENOMEM or -EMFILE if the errno value `cause` is a lack of memory or descriptors, which
 * says nothing about the thing that was asked for. Otherwise it returns `fallback`. */
static inline int error_shortage_or(int cause, int fallback)
{
    return cause == ENOMEM ? -ENOMEM : cause == EMFILE || cause == ENFILE ? -EMFILE : fallback;
}

#endif
