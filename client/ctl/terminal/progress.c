#include "client/ctl/terminal/progress.h"

#include <time.h>
#include <unistd.h>

#include "client/ctl/terminal/number.h"

#define REDRAW_SECONDS 0.2

static struct {
    bool enabled, drawn;
    double done, total;
    double started, updated;
} progress;

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void progress_begin(uint64_t total_bytes)
{
    progress.enabled = isatty(STDERR_FILENO);
    progress.done = 0;
    progress.total = (double)total_bytes;
    progress.started = progress.updated = seconds_now();
}

static void line_draw(const char *line)
{
    int length = (int)text_fit(line, terminal_size_of(STDERR_FILENO).columns - 1);
    fprintf(stderr, "\r%.*s\033[K", length, line);
    fflush(stderr);
    progress.drawn = true;
}

static void progress_draw(void)
{
    struct text line = number_bytes(progress.done);
    if (progress.total > 0) {
        double fraction = progress.done / progress.total;
        line = text_format("[%s] %3.0f%%  %s of %s", text_bar(30, fraction, 0).chars,
                           100 * fraction, line.chars, number_bytes(progress.total).chars);
    }
    text_append(&line, ", %s/s",
                number_bytes(progress.done / (progress.updated - progress.started)).chars);
    line_draw(line.chars);
}

void progress_advance(uint64_t bytes)
{
    progress.done += (double)bytes;
    if (progress.enabled && seconds_now() - progress.updated >= REDRAW_SECONDS) {
        progress.updated = seconds_now();
        progress_draw();
    }
}

void progress_show(const char *label, double fraction)
{
    if (progress.enabled)
        line_draw(
            text_format("[%s] %3.0f%%  %s", text_bar(30, fraction, 0).chars, 100 * fraction, label)
                .chars);
}

void progress_end(void)
{
    if (progress.drawn) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    progress.enabled = progress.drawn = false;
}
