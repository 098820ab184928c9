/* The example configuration says that its commented-out settings are the defaults. */
#include "daemon/config/config.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/unit.h"

/* A temporary copy in which "#key = value" has lost its "#". */
static FILE *example_uncomment(void)
{
    FILE *example = fopen(EXAMPLE_PATH, "re"), *copy = tmpfile();
    if (!example || !copy)
        abort();
    for (char line[256]; fgets(line, sizeof line, example);)
        fputs(line + (line[0] == '#' && islower((unsigned char)line[1])), copy);
    assert_int_equal(fflush(copy), 0);
    fclose(example);
    return copy;
}

static void lines_forget(struct config *config)
{
    assert_int_equal(config->source.warning_count, 0);
    memset(&config->source, 0, sizeof config->source);
    config->pinned_limit.line = config->device_limit.line = config->cpu_device_limit.line = 0;
    config->device_reserve.line = config->bookkeeping_limit.line = 0;
    for (enum quota quota = 0; quota < QUOTA_END; quota++)
        config->quotas[quota].line = 0;
}

/* Reading into zeros shows that the example leaves out no default that is not zero. */
static void test_the_example_shows_the_defaults(void **state)
{
    (void)state;
    static struct config defaults, shown;
    struct error error;
    char path[32];
    FILE *copy = example_uncomment();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(copy));
    if (config_read(&shown, path, &error) < 0)
        fail_msg("%s", error.message);
    fclose(copy);
    config_init(&defaults);
    lines_forget(&shown);
    assert_memory_equal(&shown, &defaults, sizeof shown);

    config_init(&shown);
    config_init(&defaults);
    assert_int_equal(config_read(&shown, EXAMPLE_PATH, &error), 0);
    lines_forget(&shown);
    assert_memory_equal(&shown, &defaults, sizeof shown);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_example_shows_the_defaults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
