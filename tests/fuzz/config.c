/* Reads a configuration file, then again indented and with Windows line ends. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/config.h"
#include "tests/fuzz/fuzz.h"

static void amount_check(struct size_limit amount)
{
    const uint64_t whole = UINT64_C(1) << 40;
    require(amount.percent >= 0 && amount.percent <= 100);
    require(amount.percent == 0 || size_limit_resolve(amount, whole) <= whole);
    require(amount.value <= UINT64_C(1) << 62 || amount.value == SIZE_UNLIMITED);
}

static void config_check(const struct config *config)
{
    const struct startup_config *startup = &config->startup;
    const char *texts[] = {startup->backend, startup->isa, startup->socket, startup->gpus,
                           startup->tuning_file};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        require(memchr(texts[i], 0, CONFIG_TEXT_SIZE) && !strpbrk(texts[i], "\r\n"));
    require(*startup->backend && *startup->isa && startup->socket_mode <= 0777);
    require(startup->threads <= 1024 && config->hang_seconds > 0);
    require(startup->slice_size.percent == 0 && startup->slice_size.value >> 40 == 0);
    amount_check(config->pinned_limit);
    amount_check(config->device_limit);
    amount_check(config->cpu_device_limit);
    amount_check(config->device_reserve);
    for (enum quota quota = 0; quota < QUOTA_END; quota++)
        amount_check(config_quota(config, FUZZ_NAMED_UID, quota));
}

static struct error text_read(struct config *config, const uint8_t *text, size_t size)
{
    const char *path = fuzz_file(text, size);
    struct error error = {0};
    config_init(config);
    if (config_read(config, path, &error) == 0)
        config_check(config);
    else
        require_that(error.code == -EINVAL && strstr(error.message, path) == error.message,
                     "a line's number in: %s", error.message);
    return error;
}

static bool amounts_are_equal(struct size_limit a, struct size_limit b)
{
    return a.value == b.value && a.percent == b.percent;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *windows = malloc(4 * size + 1);
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        if (data[i] == '\n' && (i == 0 || data[i - 1] != '\r'))
            windows[length++] = '\r';
        windows[length++] = data[i];
        if (data[i] == '\n' && size < CONFIG_TEXT_SIZE) { /* or a line could become too long */
            windows[length++] = '\f';
            windows[length++] = ' ';
        }
    }
    struct config first, second;
    struct error error = text_read(&first, data, size), again = text_read(&second, windows, length);
    require(strcmp(error.message, again.message) == 0);
    require(strcmp(first.startup.socket, second.startup.socket) == 0);
    require(amounts_are_equal(first.device_limit, second.device_limit));
    require(first.override_count == second.override_count);
    config_destroy(&first);
    config_destroy(&second);
    free(windows);
    return 0;
}
