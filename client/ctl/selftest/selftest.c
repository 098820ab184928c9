#include "client/ctl/selftest/selftest.h"

#include <errno.h>

#include "base/utf8.h"
#include "client/ctl/terminal/report.h"

void selftest_print(struct text line)
{
    utf8_print_escaped(stdout, line.chars);
    putchar('\n');
    check_stdout();
}

void selftest_record(struct selftest *test, struct text name, struct text problem)
{
    test->case_count++;
    if (*problem.chars) {
        test->failure_count++;
        selftest_print(text_format("  FAILED %s: %s", name.chars, problem.chars));
    }
}

void selftest_record_error(struct selftest *test, struct text name, int status)
{
    selftest_record(test, name, text_format("%s", gpuoffload_error()));
    if (status == -EIO || status == -ESHUTDOWN || status == -ECONNRESET)
        fail("the self-test cannot go on, because the daemon has stopped");
    if (status == -ETIMEDOUT)
        fail("the self-test cannot go on, because that case has not ended within --timeout");
}
