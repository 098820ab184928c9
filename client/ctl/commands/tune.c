/* The `tune` command has the daemon tune one device after another, and shows what each gained. */
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/session/session.h"
#include "client/ctl/terminal/json.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/progress.h"
#include "client/ctl/terminal/report.h"
#include "client/ctl/terminal/table.h"

static enum gpuoffload_tune_level level_parse(const char *given)
{
    static const char *const names[] = {[GPUOFFLOAD_TUNE_NONE] = "none",
                                        [GPUOFFLOAD_TUNE_RAPID] = "rapid",
                                        [GPUOFFLOAD_TUNE_NORMAL] = "normal",
                                        [GPUOFFLOAD_TUNE_EXHAUSTIVE] = "exhaustive"};
    for (int level = GPUOFFLOAD_TUNE_NONE; level <= GPUOFFLOAD_TUNE_EXHAUSTIVE; level++)
        if (strcmp(given, names[level]) == 0)
            return (enum gpuoffload_tune_level)level;
    fail_usage("--level must be none, rapid, normal or exhaustive, not '%s'", given);
}

static void tune_on_progress(int percent, void *device)
{
    progress_show(text_format("tuning device %d", *(const int *)device).chars, percent / 100.0);
}

static json_t *device_tune(struct gpuoffload *gpu, int device, enum gpuoffload_tune_level level)
{
    struct gpuoffload_tune_options options = {sizeof options, level, tune_on_progress, &device};
    char *text;
    progress_begin(0);
    int status = gpuoffload_tune(gpu, device, &options, &text);
    progress_end();
    check(status);
    json_t *result = json_loads(text, 0, NULL);
    free(text);
    if (!result)
        fail("the daemon's report is not JSON");
    return result;
}

static struct text gain_text(const json_t *value)
{
    if (json_is_true(json_object_get(value, "fixed")))
        return text_format("fixed by slice_size");
    if (member_number(value, "speedup") > 0)
        return text_format("%.2f times as fast", member_number(value, "speedup"));
    return text_format(member_number(value, "candidates") > 0 ? "none beyond the noise" : "-");
}

static void result_print(const json_t *result)
{
    const json_t *values = json_object_get(result, "values");
    struct text title = text_format("Device %.0f, %s, level %s", member_number(result, "device"),
                                    member_string(result, "name"), member_string(result, "level"));
    if (member_number(result, "data_bytes") > 0)
        text_append(&title, ", on %s", number_bytes(member_number(result, "data_bytes")).chars);
    utf8_print_escaped(stdout, title.chars);
    putchar('\n');
    struct table table = {"lrrl"};
    table_add_row(&table, "VALUE|BEFORE|AFTER|GAIN");
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        table_add(&table, member_string(value, "name"));
        table_add(&table, member_integer_text(value, "before").chars);
        table_add(&table, member_integer_text(value, "after").chars);
        table_add(&table, gain_text(value).chars);
    }
    table_finish(&table, 0);
    const char *file = member_string(result, "file");
    utf8_print_escaped(stdout,
                       *file ? text_format("Saved in %s", file).chars
                             : "With no tuning_file, this lasts only until the daemon stops.");
    putchar('\n');
}

/* No candidate should change a bit, so one that did is a fault of the device or of its kernels. */
static bool result_kept_its_bits(const json_t *result)
{
    const json_t *values = json_object_get(result, "values");
    double wrong = 0;
    for (size_t i = 0; i < json_array_size(values); i++)
        wrong += member_number(json_array_get(values, i), "wrong");
    if (wrong > 0)
        report("device %.0f gave different results for %.0f candidates, which were not kept; run "
               "gpuoffloadctl selftest",
               member_number(result, "device"), wrong);
    return wrong == 0;
}

static int tune_run(const struct invocation *invocation)
{
    enum gpuoffload_tune_level level = level_parse(invocation->options[OPTION_LEVEL] ?: "normal");
    struct session session;
    session_open(&session, invocation, SESSION_WORK_TIMEOUT_MS);
    bool is_sound = true, is_first = true, chosen = session.device != GPUOFFLOAD_DEFAULT_DEVICE;
    for (int device = 0; device < gpuoffload_device_count(session.gpu); device++) {
        const char *problem = gpuoffload_device_get(session.gpu, device)->problem;
        if (chosen && device != session.device)
            continue;
        if (problem && *problem) {
            report("device %d is unusable: %s", device, problem);
            is_sound = false;
            continue;
        }
        json_t *result = device_tune(session.gpu, device, level);
        if (invocation->options[OPTION_JSON]) {
            value_print(result);
            putchar('\n');
        } else {
            fputs(is_first ? "" : "\n", stdout);
            result_print(result);
        }
        check_stdout();
        is_sound &= result_kept_its_bits(result);
        is_first = false;
        json_decref(result);
    }
    session_close(&session);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command tune_command = {
    .name = "tune",
    .arguments = "",
    .summary = "Find the fastest run-time values for each device",
    .help = "For root and the daemon's own user, best while the machine is idle. It times\n"
            "slice sizes, launch shapes and thread thresholds on every device, or the one of\n"
            "--device, and saves the best. No result changes by a bit. Level none returns to\n"
            "the defaults. --json prints one line for each device.\n\n"
            "Examples:\n"
            "  sudo gpuoffloadctl tune\n"
            "  sudo gpuoffloadctl tune --level exhaustive --device 0\n",
    .options = TAKES(JSON) | TAKES(LEVEL) | TAKES(DEVICE),
    .run = tune_run,
};
