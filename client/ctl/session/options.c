#include "client/ctl/session/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "client/ctl/files/array.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

#define HELP_COLUMN 19

static const struct {
    const char *name;
    const char *value; /* NULL if it takes none */
    const char *help;
} options[OPTION_COUNT] = {
    [OPTION_JSON] = {"--json", NULL, "print JSON, with nothing left out"},
    [OPTION_WATCH] = {"--watch", NULL, "refresh every second until interrupted"},
    [OPTION_TOP] = {"--top", "K", "how many of the best to find (default 10)"},
    [OPTION_METRIC] = {"--metric", "METRIC", "dot (default), cosine, or l2 for squared distance"},
    [OPTION_EXPRESSION] = {"--expression", "TEXT", "compute the elements, as in 'a * (1 - b)'"},
    [OPTION_WHERE] = {"--where", "TEXT", "take only the elements where this is true"},
    [OPTION_AXIS] = {"--axis", "N", "reduce along this axis; -1 is the last"},
    [OPTION_SEGMENTS] = {"--segments", "FILE", "reduce between each offset in FILE and the next"},
    [OPTION_BY] = {"--by", "FILE", "reduce the elements that have each key in FILE"},
    [OPTION_BY_EXPRESSION] = {"--by-expression", "TEXT", "compute the keys"},
    [OPTION_GROUPS] = {"--groups", "N", "the number of keys (default: the greatest plus 1)"},
    [OPTION_DDOF] = {"--ddof", "N", "var and std divide by the count minus N (default 0)"},
    [OPTION_SMALLEST] = {"--smallest", NULL, "find the smallest elements, not the largest"},
    [OPTION_METHOD] = {"--method", "METHOD",
                       "linear (default), lower, higher, nearest, midpoint or mean"},
    [OPTION_SKIP_NAN] = {"--skip-nan", NULL, "leave NaNs out"},
    [OPTION_ALLOW_EMPTY] = {"--allow-empty", NULL, "give placeholders for lines with no result"},
    [OPTION_EXACT] = {"--exact", NULL, "round sum only once, and take mean from it"},
    [OPTION_WITH] = {"--with", "FILE", "the other operand of dot"},
    [OPTION_WITH_EXPRESSION] = {"--with-expression", "TEXT", "compute the other operand of dot"},
    [OPTION_MASK] = {"--mask", "FILE", "take only the elements where FILE is true"},
    [OPTION_INDICES] = {"--indices", "FILE", "take the rows that these integers name"},
    [OPTION_NONZERO] = {"--nonzero", NULL, "give the positions of the elements that are not 0"},
    [OPTION_BINS] = {"--bins", "N", "histogram: the number of equal bins (default 10)"},
    [OPTION_RANGE] = {"--range", "LO:HI", "histogram: their range (default: that of the data)"},
    [OPTION_EDGES] = {"--edges", "LIST|FILE", "histogram: the bins' edges, such as 0,1,10,inf"},
    [OPTION_Y] = {"--y", "FILE", "histogram: the coordinates on a second axis"},
    [OPTION_Y_EXPRESSION] = {"--y-expression", "TEXT", "histogram: compute them"},
    [OPTION_WEIGHTS] = {"--weights", "FILE", "histogram: add these up instead of counting"},
    [OPTION_WEIGHTS_EXPRESSION] = {"--weights-expression", "TEXT",
                                   "histogram: compute the weights"},
    [OPTION_KEY] = {"--key", "KEY", "which of several arrays to take, as FILE:KEY says too"},
    [OPTION_DTYPE] = {"--dtype", "TYPE", "read raw elements of this type, such as float32"},
    [OPTION_OUT] = {"--out", "FILE.npy", "save the result of one operation"},
    [OPTION_RAW] = {"--raw", NULL, "write the bare elements instead of a .npy file"},
    [OPTION_ACCESS] = {"--access", "WHO", "owner (default), group:GROUP or everyone may read it"},
    [OPTION_TEMPORARY] = {"--temporary", NULL, "do not keep the name on disk"},
    [OPTION_RESERVE] = {"--reserve", "ROWS", "make room for this many rows in all"},
    [OPTION_IF_VERSION] = {"--if-version", "N", "fail unless the name is at this version"},
    [OPTION_IF_ABSENT] = {"--if-absent", NULL, "load only if the name is not there yet"},
    [OPTION_LEVEL] = {"--level", "LEVEL", "none, rapid, normal (default) or exhaustive"},
    [OPTION_DEVICE] = {"--device", "N|cpu", "the device to use, as numbered by status"},
    [OPTION_WAIT] = {"--wait", "SECONDS", "wait this long for a name to appear"},
    [OPTION_SOCKET] = {"--socket", "PATH", "the daemon's socket (default $GPUOFFLOAD_SOCKET)"},
    [OPTION_TIMEOUT] = {"--timeout", "SECONDS", "give up if the daemon has not answered by then"},
    [OPTION_HELP] = {"--help", NULL, "show this help"},
    [OPTION_VERSION] = {"--version", NULL, "show the version"},
};

const char *option_name(enum option_id option)
{
    return options[option].name;
}

/* What getopt_long() returns for an argument, and for the first of our options. */
#define GETOPT_ARGUMENT 1
#define GETOPT_FIRST_OPTION 256

/* getopt_long() also accepts abbreviations. We do not, because a new option could break them. */
static bool word_names(const char *word, enum option_id option)
{
    size_t length = strcspn(word, "=");
    return (option == OPTION_HELP && strcmp(word, "-h") == 0) ||
           (strncmp(word, options[option].name, length) == 0 && !options[option].name[length]);
}

static bool word_is_option(const char *word)
{
    for (enum option_id option = 0; option < OPTION_COUNT; option++)
        if (word_names(word, option))
            return true;
    return false;
}

/* `found` is what getopt_long() returned for `word`. */
static void option_take(struct invocation *invocation, const char *word, int found)
{
    bool is_misused = found == '?' || found == ':';
    int code = is_misused ? optopt : found;
    int option = code == 'h' ? OPTION_HELP : code - GETOPT_FIRST_OPTION;
    if (option < 0 || !word_names(word, option)) {
        invocation->unknown_option = invocation->unknown_option ?: word;
        return;
    }
    bool has_value = options[option].value;
    if (is_misused && !has_value)
        fail_usage("%s takes no value", options[option].name);
    /* In `--axis --json` the value was forgotten, whereas in `--axis -1` it was not. */
    if (has_value && (is_misused || !*optarg || (!strchr(word, '=') && word_is_option(optarg))))
        fail_usage("%s needs a value: %s", options[option].name, options[option].value);
    const char *earlier = invocation->options[option];
    if (has_value && earlier && strcmp(earlier, optarg) != 0 && !(OPTIONS_COMMON >> option & 1))
        fail_usage("%s is given twice, as '%s' and '%s'", options[option].name, earlier, optarg);
    invocation->options[option] = has_value ? optarg : "";
}

void options_parse(struct invocation *invocation, int argc, char **argv)
{
    struct option table[OPTION_COUNT + 1] = {0};
    for (int i = 0; i < OPTION_COUNT; i++)
        table[i] = (struct option){options[i].name + strlen("--"),
                                   options[i].value ? required_argument : no_argument, NULL,
                                   GETOPT_FIRST_OPTION + i};
    *invocation = (struct invocation){.arguments = argv};
    while (optind < argc) {
        const char *word = argv[optind];
        /* The '-' returns arguments in their order, and the ':' leaves the messages to us. */
        int found = getopt_long(argc, argv, "-:h", table, NULL);
        if (found == -1)
            break;
        if (found == GETOPT_ARGUMENT)
            argv[invocation->argument_count++] = optarg;
        else
            option_take(invocation, word, found);
    }
    while (optind < argc)
        argv[invocation->argument_count++] = argv[optind++];
}

void options_check(const struct invocation *invocation, uint64_t allowed)
{
    const char *wrong = invocation->unknown_option;
    struct text choices = {""};
    for (enum option_id option = 0; option < OPTION_COUNT; option++) {
        if (allowed >> option & 1)
            text_append(&choices, " %s", options[option].name);
        else if (invocation->options[option])
            wrong = wrong ?: options[option].name;
    }
    if (wrong)
        fail_usage("unknown option '%s'; the options here are%s", wrong, choices.chars);
}

void options_print_help(uint64_t set)
{
    puts("Options:");
    for (enum option_id option = 0; option < OPTION_COUNT; option++) {
        if (!(set >> option & 1))
            continue;
        struct text usage = text_format("%s %s", options[option].name, options[option].value ?: "");
        bool fits = strlen(usage.chars) < HELP_COLUMN;
        if (!fits)
            printf("  %s\n", usage.chars);
        printf("  %-*s%s\n", HELP_COLUMN, fits ? usage.chars : "", options[option].help);
    }
}

int64_t option_integer(const struct invocation *invocation, enum option_id option, int64_t least,
                       int64_t greatest, int64_t fallback)
{
    const char *given = invocation->options[option];
    int64_t value = fallback;
    if (given && (!number_parse_integer(given, &value) || value < least || value > greatest))
        fail_usage("%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                   options[option].name, least, greatest, given);
    return value;
}

int option_milliseconds(const struct invocation *invocation, enum option_id option, int fallback)
{
    const char *given = invocation->options[option];
    if (!given)
        return fallback;
    double seconds;
    if (!number_parse_real(given, &seconds) || seconds < 0)
        fail_usage("%s must be a number of seconds, such as 2.5, not '%s'", options[option].name,
                   given);
    return (int)fmin(fmax(1000 * seconds, 1), INT_MAX);
}

enum gpuoffload_dtype option_dtype(const struct invocation *invocation)
{
    const char *given = invocation->options[OPTION_DTYPE];
    if (given && !dtype_find(given))
        fail_usage("unknown --dtype '%s'; the types are %s", given, dtype_choices().chars);
    return given ? dtype_find(given) : 0;
}
