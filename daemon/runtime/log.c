#include "daemon/runtime/log.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/clock.h"
#include "base/utf8.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"
#define LINE_SIZE 1024
#define BURST 20
#define PATIENCE_MS 1000
#define BURST_PERIOD_NS (10 * NS_PER_SECOND)

static struct {
    int priority;
    bool journal;
    atomic_bool is_stalled;
    uint64_t burst_started_ns, burst_count;
} logger = {.priority = LOG_INFO};

/* Without its socket, as in a container, sd_journal_send() would drop every entry and succeed. */
static bool journal_is_usable(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    return strcmp(stream, identity) == 0 && access(JOURNAL_SOCKET, F_OK) == 0;
}

void log_init(int priority)
{
    logger.priority = priority;
    logger.journal = journal_is_usable();
}

static bool journal_write(int priority, const struct log_subject *subject, const char *text)
{
    if (!subject)
        return sd_journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority,
                               "SYSLOG_IDENTIFIER=gpuoffloadd", NULL) == 0;
    return sd_journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority,
                           "SYSLOG_IDENTIFIER=gpuoffloadd", "GPUOFFLOAD_CLIENT=%" PRIu64,
                           subject->client, "GPUOFFLOAD_UID=%u", subject->uid, "GPUOFFLOAD_PID=%d",
                           subject->pid, NULL) == 0;
}

/* A full pipe would stop the daemon. So it is waited for once, and loses lines until it is read. */
static void stderr_write(const char *text)
{
    struct pollfd room = {STDERR_FILENO, POLLOUT};
    bool is_stalled = poll(&room, 1, logger.is_stalled ? 0 : PATIENCE_MS) == 0;
    logger.is_stalled = is_stalled;
    if (!is_stalled)
        fprintf(stderr, "gpuoffloadd: %s\n", text);
}

__attribute__((format(printf, 3, 0))) static void
log_write(int priority, const struct log_subject *subject, const char *format, va_list arguments)
{
    char raw[LINE_SIZE] = "", text[LINE_SIZE];
    if (priority > logger.priority)
        return;
    if (subject)
        snprintf(raw, sizeof raw, "client %" PRIu64 " (uid %u, pid %d): ", subject->client,
                 subject->uid, subject->pid);
    vsnprintf(raw + strlen(raw), sizeof raw - strlen(raw), format, arguments);
    utf8_escape(text, sizeof text, raw, strlen(raw));
    if (!logger.journal || !journal_write(priority, subject, text))
        stderr_write(text);
}

void log_message(int priority, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_write(priority, NULL, format, arguments);
    va_end(arguments);
}

void log_about_client(int priority, const struct log_subject *subject, const char *format, ...)
{
    uint64_t now = clock_now_ns();
    if (now - logger.burst_started_ns >= BURST_PERIOD_NS) {
        if (logger.burst_count > BURST)
            log_message(LOG_NOTICE, "%" PRIu64 " messages about clients were left out",
                        logger.burst_count - BURST);
        logger.burst_started_ns = now;
        logger.burst_count = 0;
    }
    if (++logger.burst_count > BURST)
        return;
    va_list arguments;
    va_start(arguments, format);
    log_write(priority, subject, format, arguments);
    va_end(arguments);
}
