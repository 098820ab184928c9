/* The `put`, `append` and `update` commands each make a new version of a name from files. */
#include "client/ctl/commands/put.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/listing.h"
#include "client/ctl/commands/names.h"
#include "client/ctl/session/load.h"
#include "client/ctl/session/named.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

/* An array that is on the device, with what its entry in the library's list points to. */
struct loaded_array {
    char *key; /* NULL for a name's only array */
    struct array array;
    struct text unit;
    struct gpuoffload_layout layout;
    struct gpuoffload_buffer *buffer;
};

struct change {
    const struct invocation *invocation;
    __typeof__(gpuoffload_append) *call;
    struct gpuoffload_publish_options options;
    struct session session;
    struct loaded_array *arrays;
    size_t count;
    uint64_t version;
};

static uint32_t group_find(const char *name)
{
    const struct group *group = getgrnam(name);
    if (group)
        return group->gr_gid;
    int64_t number;
    if (!number_parse_integer(name, &number) || number < 0 || number >= UINT32_MAX)
        fail_usage("--access: there is no group '%s'", name);
    return (uint32_t)number;
}

static struct gpuoffload_publish_options access_parse(const char *given)
{
    struct gpuoffload_publish_options options = {.size = sizeof options};
    if (!given || strcmp(given, "owner") == 0) {
        options.access = GPUOFFLOAD_ACCESS_OWNER;
    } else if (strcmp(given, "everyone") == 0) {
        options.access = GPUOFFLOAD_ACCESS_EVERYONE;
    } else if (strncmp(given, GROUP_PREFIX, strlen(GROUP_PREFIX)) == 0) {
        options.access = GPUOFFLOAD_ACCESS_GROUP;
        options.group = group_find(given + strlen(GROUP_PREFIX));
    } else {
        fail_usage("--access must be owner, group:GROUP or everyone, not '%s'", given);
    }
    return options;
}

struct gpuoffload_publish_options publish_options_parse(const struct invocation *invocation)
{
    const char *const *given = invocation->options;
    struct gpuoffload_publish_options options = access_parse(given[OPTION_ACCESS]);
    options.flags = (given[OPTION_TEMPORARY] ? GPUOFFLOAD_TEMPORARY : 0) |
                    (given[OPTION_IF_VERSION] ? GPUOFFLOAD_IF_VERSION : 0);
    options.if_version = (uint64_t)option_integer(invocation, OPTION_IF_VERSION, 0, INT64_MAX, 0);
    options.reserved_rows = (uint64_t)option_integer(invocation, OPTION_RESERVE, 0, INT64_MAX, 0);
    return options;
}

static struct gpuoffload_layout array_layout(const struct array *array, const char *unit)
{
    return (struct gpuoffload_layout){sizeof(struct gpuoffload_layout),
                                      array->dtype,
                                      array->rank,
                                      array->fortran_order,
                                      array->shape,
                                      unit && *unit ? unit : NULL};
}

void array_publish(struct gpuoffload_buffer *buffer, const struct array *array, const char *unit,
                   const char *name, const struct gpuoffload_publish_options *options)
{
    struct gpuoffload_layout layout = array_layout(array, unit);
    check(gpuoffload_publish(buffer, name, &layout, options));
}

/* Returns the length of KEY in KEY=FILE, or 0. A lone argument that is a file's name has no key. */
static size_t argument_key_length(const struct invocation *invocation, int index)
{
    const char *argument = invocation->arguments[index], *equals = strchr(argument, '=');
    bool is_file = invocation->argument_count == 2 && access(argument, F_OK) == 0;
    return equals && !is_file ? (size_t)(equals - argument) : 0;
}

/* `key` is NULL, or memory that the change takes over. */
static void change_load_array(struct change *change, char *key, struct input *input)
{
    struct gpuoffload_buffer *buffer =
        input_load(input, &change->session, change->session.device, NULL);
    change->arrays =
        check_memory(reallocarray(change->arrays, change->count + 1, sizeof *change->arrays));
    struct loaded_array *loaded = &change->arrays[change->count++];
    *loaded = (struct loaded_array){key, input->array, input->unit, .buffer = buffer};
    if (change->call == gpuoffload_append)
        loaded->array.fortran_order = array_is_transposed(&input->array);
}

static void change_load_archive(struct change *change, struct input *input,
                                enum gpuoffload_dtype dtype)
{
    const struct archive *archive = &input->archive;
    if (dtype && dtype != GPUOFFLOAD_BFLOAT16)
        fail("%s gives the types of its arrays; leave --dtype out", archive->label);
    if (archive->count > GPUOFFLOAD_MAX_KEYS)
        fail("%s has %zu arrays, and a name holds at most %d; choose some as KEY=FILE:KEY",
             archive->label, archive->count, GPUOFFLOAD_MAX_KEYS);
    for (size_t i = 0; i < archive->count; i++)
        if (input_select(input, &archive->members[i], dtype))
            change_load_array(change, check_memory(strdup(archive->members[i].key)), input);
        else
            report("note: left out %s, which %s", input->label, input->refusal.chars);
    if (change->count == 0)
        fail("%s has no array of a supported type", archive->label);
}

/* With no `key`, all the arrays of an archive are loaded under their own. */
static void change_load_file(struct change *change, char *key, const char *path)
{
    struct input_choice choice = {path, change->invocation->options[OPTION_KEY],
                                  option_dtype(change->invocation), INPUT_HINT_DTYPE};
    struct input input;
    if (key)
        input_open(&input, choice);
    if (!key && input_open_any(&input, choice))
        change_load_archive(change, &input, choice.dtype);
    else
        change_load_array(change, key, &input);
    input_close(&input);
}

/* Loads the files, and returns the library's status for the change. */
static int change_make(struct change *change)
{
    const struct invocation *invocation = change->invocation;
    session_start_stream(&change->session);
    for (int i = 1; i < invocation->argument_count; i++) {
        const char *argument = invocation->arguments[i];
        size_t length = argument_key_length(invocation, i);
        change_load_file(change, length ? check_memory(strndup(argument, length)) : NULL,
                         length ? argument + length + 1 : argument);
    }
    struct gpuoffload_named_array *list = check_memory(calloc(change->count ?: 1, sizeof *list));
    for (size_t i = 0; i < change->count; i++) {
        struct loaded_array *loaded = &change->arrays[i];
        loaded->layout = array_layout(&loaded->array, loaded->unit.chars);
        list[i] = (struct gpuoffload_named_array){loaded->key, loaded->buffer, &loaded->layout};
    }
    int status = change->call(change->session.gpu, name_argument(invocation), list, change->count,
                              &change->options, &change->version);
    free(list);
    return status;
}

static void change_open(struct change *change, const struct invocation *invocation,
                        __typeof__(gpuoffload_append) *call)
{
    *change = (struct change){invocation, call, publish_options_parse(invocation)};
    option_dtype(invocation); /* Wrong usage is reported before the daemon is needed. */
    for (int i = invocation->argument_count - 1; invocation->argument_count > 2 && i > 0; i--)
        if (argument_key_length(invocation, i) == 0)
            fail_usage("unexpected argument '%s': each of several files is given as KEY=FILE",
                       invocation->arguments[i]);
    session_open(&change->session, invocation, SESSION_WORK_TIMEOUT_MS);
}

static int change_close(struct change *change)
{
    if (change->invocation->options[OPTION_JSON])
        printf("{\"version\": %" PRIu64 "}\n", change->version);
    for (size_t i = 0; i < change->count; i++)
        free(change->arrays[i].key);
    free(change->arrays);
    session_close(&change->session);
    return EXIT_SUCCESS;
}

/* Someone may have published the name in another way meanwhile. */
static int change_make_first(struct gpuoffload *gpu, const char *name, void *change)
{
    (void)gpu, (void)name;
    int status = change_make(change);
    return status == -ESTALE ? 0 : status;
}

static int put_run(const struct invocation *invocation)
{
    bool if_absent = invocation->options[OPTION_IF_ABSENT];
    if (if_absent && invocation->options[OPTION_IF_VERSION])
        fail_usage("give only one of --if-absent and --if-version");
    struct change change;
    change_open(&change, invocation, gpuoffload_publish_arrays);
    name_check_is_no_key(&change.session, name_argument(invocation));
    if (!if_absent) {
        check(change_make(&change));
        return change_close(&change);
    }
    change.options.flags |= GPUOFFLOAD_IF_VERSION;
    struct gpuoffload_snapshot *snapshot;
    check(gpuoffload_open_or_publish(change.session.gpu, name_argument(invocation),
                                     GPUOFFLOAD_FOREVER, change_make_first, &change, &snapshot));
    change.version = gpuoffload_snapshot_version(snapshot);
    gpuoffload_snapshot_free(snapshot);
    return change_close(&change);
}

const struct command put_command = {
    .name = "put",
    .arguments = "NAME FILE|- [KEY=FILE...]",
    .summary = "Load arrays onto a device and give them a name",
    .help = "Give one FILE, or KEY=FILE for each of several arrays. An array keeps its type,\n"
            "shape and order. A .npz or safetensors FILE gives all its arrays under their\n"
            "keys, and FILE:KEY one of them. An earlier version of the name is replaced in\n"
            "one step. For Parquet, Arrow and CSV, see `python -m gpuoffload put --help`.\n\n"
            "Examples:\n"
            "  gpuoffloadctl put vectors vectors.npy --access everyone\n"
            "  gpuoffloadctl put docs vectors=v.npy live=l.npy --reserve 1000000\n"
            "  zcat samples.f32.gz | gpuoffloadctl put samples - --dtype float32 --device 1\n",
    .options = OPTIONS_PUBLISHING | TAKES(IF_ABSENT) | TAKES(KEY) | TAKES(DTYPE) | TAKES(DEVICE) |
               TAKES(JSON),
    .run = put_run,
};

/* The files are loaded onto the device that has the name. */
static int existing_name_change(const struct invocation *invocation,
                                __typeof__(gpuoffload_append) *call)
{
    struct change change;
    change_open(&change, invocation, call);
    struct gpuoffload_snapshot *snapshot;
    check(gpuoffload_snapshot_open(change.session.gpu, name_argument(invocation),
                                   change.session.wait_ms, &snapshot));
    change.session.device = gpuoffload_snapshot_device(snapshot);
    gpuoffload_snapshot_free(snapshot);
    check(change_make(&change));
    return change_close(&change);
}

static int append_run(const struct invocation *invocation)
{
    return existing_name_change(invocation, gpuoffload_append);
}

const struct command append_command = {
    .name = "append",
    .arguments = "NAME FILE|- [KEY=FILE...]",
    .summary = "Add rows to a name's arrays",
    .help = "Give one FILE or, if the name has keys, KEY=FILE for each. The rows must have\n"
            "the type and shape of those that are there. All are added in one step.\n\n"
            "Examples:\n"
            "  gpuoffloadctl append vectors more.npy\n"
            "  gpuoffloadctl append docs vectors=v.npy live=l.npy --json\n",
    .options = TAKES(IF_VERSION) | TAKES(KEY) | TAKES(DTYPE) | TAKES(WAIT) | TAKES(JSON),
    .run = append_run,
};

static int update_run(const struct invocation *invocation)
{
    return existing_name_change(invocation, gpuoffload_update);
}

const struct command update_command = {
    .name = "update",
    .arguments = "NAME KEY=FILE [KEY=FILE...]",
    .summary = "Replace or add some of a name's keys",
    .help = "The other keys stay as they are, and are not copied.\n\n"
            "Examples:\n"
            "  gpuoffloadctl update docs live=fewer.npy --if-version 7\n",
    .options = TAKES(IF_VERSION) | TAKES(KEY) | TAKES(DTYPE) | TAKES(WAIT) | TAKES(JSON),
    .run = update_run,
};
