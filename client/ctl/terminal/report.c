#include "client/ctl/terminal/report.h"

#include <errno.h>
#include <gpuoffload.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "client/ctl/terminal/progress.h"

static const char *command_name;

static __attribute__((format(printf, 1, 0))) void report_list(const char *format, va_list list)
{
    char message[8192];
    vsnprintf(message, sizeof message, format, list);
    progress_end();
    fputs("gpuoffloadctl: ", stderr);
    utf8_print_escaped(stderr, message);
    fputc('\n', stderr);
}

void report(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    report_list(format, list);
    va_end(list);
}

void fail(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    report_list(format, list);
    va_end(list);
    quick_exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    report_list(format, list);
    va_end(list);
    fprintf(stderr, "Try 'gpuoffloadctl %s%s--help'.\n", command_name ?: "",
            command_name ? " " : "");
    quick_exit(EXIT_USAGE);
}

void report_set_command(const char *name)
{
    command_name = name;
}

int check(int status)
{
    if (status < 0)
        fail("%s", gpuoffload_error());
    return status;
}

void *check_memory(void *memory)
{
    if (!memory)
        fail("out of memory");
    return memory;
}

void check_stdout(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %s", strerror(errno));
}
