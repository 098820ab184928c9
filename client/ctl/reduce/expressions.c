#include "client/ctl/reduce/expressions.h"

#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/terminal/report.h"

/* This much of the text is shown on each side of a mistake. */
#define EXCERPT_REACH 60

/* The text before a mistake is all ASCII, so its bytes are as many as its columns. */
static _Noreturn void mistake_show(const char *option, const char *text)
{
    const char *message = gpuoffload_error();
    if (strncmp(message, "column ", strlen("column ")) != 0)
        fail_usage("%s: %s", option, message);
    size_t place = strtoul(message + strlen("column "), NULL, 10) - 1;
    size_t start = place > EXCERPT_REACH ? place - EXCERPT_REACH : 0;
    struct text excerpt = text_format("%.*s", (int)(place - start) + EXCERPT_REACH, text + start);
    for (char *at = excerpt.chars; (at = strpbrk(at, "\t\r\n"));)
        *at = ' ';
    report("%s: %s", option, message);
    report("  %s", excerpt.chars);
    fail_usage("  %*s^", (int)(place - start), "");
}

void expressions_bind(struct reduction *reduction, struct views *views)
{
    const struct request *request = &reduction->request;
    struct gpuoffload_variable variables[ELEMENTWISE_ROLES];
    size_t count = 0;
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        if (request->names[role])
            variables[count++] =
                (struct gpuoffload_variable){request->names[role], views->of[role]};
    for (enum role role = 0; role < ROLE_VARIABLE; role++) {
        if (!request->is_computed[role])
            continue;
        struct gpuoffload_expression **expression = &reduction->expressions[role];
        gpuoffload_expression_free(*expression);
        int status = gpuoffload_expression_new(request->paths[role], variables, count, expression);
        if (status < 0 && status != -ENOMEM)
            mistake_show(role_name(request, role), request->paths[role]);
        check(status);
        struct gpuoffload_view *view = &views->of[role];
        *view = gpuoffload_expression_view(*expression);
        /* One that names no variable is repeated over the shape that the others have. */
        if (view->rank == 0 && count > 0) {
            view->rank = variables[0].view.rank;
            memcpy(view->shape, variables[0].view.shape, sizeof view->shape);
        }
    }
}

static bool operands_have_dates(const struct reduction *reduction)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (strncmp(reduction->operands[role].unit ?: "", "datetime", strlen("datetime")) == 0)
            return true;
    return false;
}

#define ISO_DATE "[0-9]{4}-[01][0-9]-[0-3][0-9]"
#define LIKELY_YEAR "(1[6-9]|2[0-9]|99)[0-9]{2}"
#define MONTH "[-/][01]?[0-9]"
#define DAY "[0-3]?[0-9]"
#define LOOSE_DATE                                                                                 \
    "[0-9]{4}" MONTH "[-/]" DAY "|" LIKELY_YEAR MONTH "|" DAY "[-/]" DAY "[-/]" LIKELY_YEAR

/* The language would take 2024-11-15 for 1998. Only beside dates is 2024-11 or 2048/4/2 likely to
 * be one. */
static void dates_refuse(const char *option, const char *text, bool has_dates)
{
    struct text pattern =
        text_format("(^|[^[:alnum:]_.])(%s)($|[^0-9.])", has_dates ? LOOSE_DATE : ISO_DATE);
    regex_t date;
    regmatch_t found[3];
    if (regcomp(&date, pattern.chars, REG_EXTENDED) != 0)
        check_memory(NULL);
    bool has_date = regexec(&date, text, 3, found, 0) == 0;
    regfree(&date);
    if (has_date)
        fail_usage("%s: expressions have no dates, so give %.*s as a count of the array's unit "
                   "since 1970; for arithmetic, put spaces between them",
                   option, (int)(found[2].rm_eo - found[2].rm_so), text + found[2].rm_so);
}

void expressions_check(struct reduction *reduction)
{
    if (!request_has_expressions(&reduction->request))
        return;
    for (enum role role = 0; role < ROLE_VARIABLE; role++)
        if (reduction->request.is_computed[role])
            dates_refuse(role_name(&reduction->request, role), reduction->request.paths[role],
                         operands_have_dates(reduction));
    struct session *session = &reduction->session;
    struct gpuoffload_buffer *nothing = session_buffer(session, session->device, 0, "expressions");
    struct views views = {0};
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        views.of[role] =
            (struct gpuoffload_view){nothing, role, reduction->operands[role].array.dtype};
    expressions_bind(reduction, &views);
    for (enum role role = 0; role < ROLE_VARIABLE; role++)
        reduction->operands[role].array.dtype = views.of[role].dtype;
}

void expressions_finish(struct reduction *reduction)
{
    int warnings = check(gpuoffload_stream_take_warnings(reduction->session.stream));
    if (warnings & GPUOFFLOAD_WARNING_DIVISION_BY_ZERO)
        report("warning: an integer was divided by zero, which gave 0");
    if (warnings & GPUOFFLOAD_WARNING_CAST_OUT_OF_RANGE)
        report("warning: a NaN or a float out of range was cast to an integer");
    for (enum role role = 0; role < ROLE_VARIABLE; role++)
        gpuoffload_expression_free(reduction->expressions[role]);
}
