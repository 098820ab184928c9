/*
 * The log has one line for each message. It goes to the journal, with structured fields, if that is
 * where standard error leads, and otherwise to standard error. Only the event loop may log.
 */
#ifndef DAEMON_RUNTIME_LOG_H
#define DAEMON_RUNTIME_LOG_H

#include <stdint.h>
#include <sys/types.h>
#include <syslog.h>

struct log_subject {
    uint64_t client;
    uid_t uid;
    pid_t pid;
};

/* Messages less urgent than `priority` (LOG_INFO and so on) are dropped. */
void log_init(int priority);

void log_message(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Clients can cause these messages at will, so only a few get through each second. */
void log_about_client(int priority, const struct log_subject *subject, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
