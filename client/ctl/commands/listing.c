/* The `ls` command prints the table of named arrays. */
#include "client/ctl/commands/listing.h"

#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/files/array.h"
#include "client/ctl/session/session.h"
#include "client/ctl/terminal/json.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/table.h"

static int names_compare(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    return strcmp(member_string(a, "user"), member_string(b, "user"))
               ?: strcmp(member_string(a, "name"), member_string(b, "name"));
}

/* Returns the name as this user would write it to open it. */
static struct text name_text(const json_t *name)
{
    if (member_number(name, "uid") == geteuid())
        return text_format("%s", member_string(name, "name"));
    return text_format("%s/%s", member_string(name, "user"), member_string(name, "name"));
}

static struct text shape_text(const json_t *name)
{
    const json_t *shape = json_object_get(name, "shape");
    struct array array = {0};
    for (; array.rank < json_array_size(shape) && array.rank < ARRAY_MAX_RANK; array.rank++)
        array.shape[array.rank] = (uint64_t)json_integer_value(json_array_get(shape, array.rank));
    struct text text = array_shape_text(&array);
    if (json_is_true(json_object_get(name, "fortran_order")))
        text_append(&text, " F");
    return text;
}

static struct text access_text(const json_t *name)
{
    if (strcmp(member_string(name, "access"), "group") != 0)
        return text_format("%s", member_string(name, "access"));
    const struct group *group = getgrgid((gid_t)member_number(name, "gid"));
    return text_format(GROUP_PREFIX "%s",
                       group ? group->gr_name : member_integer_text(name, "gid").chars);
}

void names_print(const json_t *names, size_t limit, unsigned width)
{
    json_t *sorted = elements_sorted(names, names_compare);
    struct table table = {"~llrrlr"};
    table_add_row(&table, "NAME|DTYPE|SHAPE|SIZE|DEVICE|ACCESS|READERS");
    for (size_t i = 0; i < json_array_size(sorted) && i < limit; i++) {
        const json_t *name = json_array_get(sorted, i);
        struct text shape = shape_text(name);
        if (width && strlen(shape.chars) > 20)
            shape = text_format("%.17s...", shape.chars);
        table_add(&table, name_text(name).chars);
        table_add(&table, member_string(name, "dtype"));
        table_add(&table, shape.chars);
        table_add(&table, number_bytes(member_number(name, "bytes")).chars);
        table_add(&table, member_integer_text(name, "device").chars);
        table_add(&table, access_text(name).chars);
        table_add(&table, member_integer_text(name, "readers").chars);
    }
    table_finish(&table, width);
    json_decref(sorted);
}

static int ls_run(const struct invocation *invocation)
{
    struct session session;
    session_open(&session, invocation, SESSION_QUERY_TIMEOUT_MS);
    json_t *status = session_status(&session);
    const json_t *names = json_object_get(status, "names");
    if (invocation->options[OPTION_JSON]) {
        json_t *sorted = elements_sorted(names, names_compare);
        value_print(sorted);
        putchar('\n');
        json_decref(sorted);
    } else if (json_array_size(names) > 0) {
        names_print(names, SIZE_MAX, 0);
    }
    json_decref(status);
    session_close(&session);
    return EXIT_SUCCESS;
}

const struct command ls_command = {
    .name = "ls",
    .arguments = "",
    .summary = "List the named arrays that you may open",
    .help = "An F after a shape means Fortran order.\n\n"
            "Examples:\n"
            "  gpuoffloadctl ls\n"
            "  gpuoffloadctl ls --json | jq -r '.[].name'\n",
    .options = TAKES(JSON),
    .run = ls_run,
};
