#include "bench/gpu/campaign.h"

#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define USAGE                                                                                      \
    "the options are --only REGEX, --kib N, --seconds N, --cases N, and --types, --widths, "       \
    "--means and --bins LIST"
#define EXIT_USAGE 2

#define DEFAULT_KIB (1 << 20)
#define DEFAULT_SECONDS 3600
#define MAX_COUNT (1 << 26)

/* No case starts in the last fifth of the time, or of a minute, which is for the last to end in. */
#define RESERVE_SHARE 5
#define RESERVED_FROM 60

/* A prime above any number of cases, so that its multiples visit each once. */
#define SCATTER UINT64_C(2654435761)

#define MAX_NAMED 12

static unsigned count_parse(const char *option, const char *text)
{
    char *end;
    unsigned long count = strtoul(text, &end, 10);
    if (*end || count < 1 || count > MAX_COUNT)
        errx(EXIT_USAGE, "--%s takes a number from 1 to %d, not '%s'", option, MAX_COUNT, text);
    return (unsigned)count;
}

struct campaign campaign_parse(int argc, char **argv, struct grid_options defaults)
{
    static const struct option options[] = {
        {"only", required_argument},    {"types", required_argument}, {"widths", required_argument},
        {"means", required_argument},   {"bins", required_argument},  {"kib", required_argument},
        {"seconds", required_argument}, {"cases", required_argument}, {0},
    };
    unsigned kib = DEFAULT_KIB, seconds = DEFAULT_SECONDS, most_cases = UINT_MAX;
    const char **texts[] = {&defaults.only, &defaults.types, &defaults.widths, &defaults.means,
                            &defaults.bins};
    unsigned *counts[] = {&kib, &seconds, &most_cases};
    const int text_count = sizeof texts / sizeof *texts;
    for (int found, index; (found = getopt_long(argc, argv, "", options, &index)) != -1;) {
        if (found != 0)
            errx(EXIT_USAGE, USAGE);
        if (index < text_count)
            *texts[index] = optarg;
        else
            *counts[index - text_count] = count_parse(options[index].name, optarg);
    }
    if (optind < argc)
        errx(EXIT_USAGE, "'%s' is no option; " USAGE, argv[optind]);
    struct campaign campaign = {grid_make(defaults), (uint64_t)kib << 10, seconds, most_cases};
    if (campaign.grid.count == 0)
        errx(EXIT_USAGE, "no case matches '%s'", defaults.only);
    campaign.findings = mmap(NULL, campaign.grid.count * sizeof *campaign.findings,
                             PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (campaign.findings == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map room for the findings");
    return campaign;
}

void campaign_run(struct campaign *campaign, void (*start)(const struct campaign *),
                  struct finding (*examine)(const struct grid_case *))
{
    double seconds = campaign->seconds;
    seconds -= (seconds < RESERVED_FROM ? seconds : RESERVED_FROM) / RESERVE_SHARE;
    uint64_t deadline = clock_now_ns() + (uint64_t)(seconds * 1e9);
    setvbuf(stdout, NULL, _IOLBF, 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(campaign->seconds);
        start(campaign);
        size_t count = campaign->grid.count;
        for (size_t i = 0; i < count && i < campaign->most_cases && clock_now_ns() < deadline;
             i++) {
            size_t number = i * SCATTER % count;
            campaign->findings[number].verdict = VERDICT_FAILED;
            campaign->findings[number] = examine(&campaign->grid.cases[number]);
        }
        _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        err(EXIT_FAILURE, "cannot run a process for the cases");
    if (WIFSIGNALED(status))
        printf("Stopped: %s\n",
               WTERMSIG(status) == SIGALRM ? "out of time" : strsignal(WTERMSIG(status)));
}

static size_t verdicts_count(const struct campaign *campaign, enum verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < campaign->grid.count; i++)
        count += campaign->findings[i].verdict == verdict;
    return count;
}

static void verdicts_name(const struct campaign *campaign, enum verdict verdict, const char *label)
{
    size_t count = verdicts_count(campaign, verdict), named = 0;
    if (count > 0)
        printf("%s: %zu of %zu cases\n", label, count, campaign->grid.count);
    for (size_t i = 0; i < campaign->grid.count && named < MAX_NAMED; i++)
        if (campaign->findings[i].verdict == verdict && ++named)
            printf("    %s\n", campaign->grid.cases[i].name);
    if (named < count)
        printf("    and %zu more\n", count - named);
}

int campaign_conclude(struct campaign *campaign, const char *what_right_means)
{
    size_t right = verdicts_count(campaign, VERDICT_RIGHT);
    bool passed = right > 0 && verdicts_count(campaign, VERDICT_FAILED) == 0;
    printf("%zu cases %s.\n", right, what_right_means);
    verdicts_name(campaign, VERDICT_FAILED, "FAILED");
    verdicts_name(campaign, VERDICT_LEFT_OUT, "LEFT OUT");
    munmap(campaign->findings, campaign->grid.count * sizeof *campaign->findings);
    free(campaign->grid.cases);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
