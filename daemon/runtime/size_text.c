#include "daemon/runtime/size_text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

static const char prefixes[] = "KMGT";

/* Returns the unit's size in bytes, or 0 if it is no unit. */
static uint64_t unit_parse(const char *unit)
{
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    if (!prefix || (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0))
        return 0;
    return UINT64_C(1) << 10 * (prefix - prefixes + 1);
}

int size_limit_parse(const char *text, struct size_limit *limit, struct error *error)
{
    *limit = (struct size_limit){.value = SIZE_UNLIMITED};
    if (strcasecmp(text, "unlimited") == 0)
        return 0;
    size_t whole = strspn(text, DIGITS);
    size_t fraction = text[whole] == '.' ? 1 + strspn(text + whole + 1, DIGITS) : 0;
    const char *unit = text + whole + fraction;
    unit += strspn(unit, " \t");
    bool percent = strcmp(unit, "%") == 0;
    uint64_t scale = percent ? 1 : unit_parse(unit);
    if (whole == 0 || fraction == 1 || scale == 0 || (fraction && scale == 1 && !percent))
        return error_set(error, -EINVAL,
                         "\"%s\" is not a size such as 512M, 2 GiB, 25%% or unlimited", text);
    double number = strtod(text, NULL) * (double)scale;
    if (number > (percent ? 100 : 0x1p62))
        return error_set(error, -EINVAL, "\"%s\" is more than %s", text,
                         percent ? "100%" : "any machine has");
    *limit =
        percent ? (struct size_limit){.percent = number} : (struct size_limit){(uint64_t)number};
    return 0;
}

int whole_number_parse(const char *text, unsigned base, uint64_t least, uint64_t greatest,
                       uint64_t *number, struct error *error)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, (int)base);
    if (isdigit((unsigned char)*text) && !*end && !errno && *number >= least && *number <= greatest)
        return 0;
    if (base == 8)
        return error_set(error, -EINVAL, "\"%s\" is not an octal number up to %#" PRIo64, text,
                         greatest);
    return error_set(error, -EINVAL, "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64,
                     text, least, greatest);
}

uint64_t size_limit_resolve(struct size_limit limit, uint64_t whole)
{
    const uint64_t mebibyte = 1 << 20;
    if (limit.percent <= 0)
        return limit.value;
    return (uint64_t)((double)whole * limit.percent / 100) / mebibyte * mebibyte;
}

struct size_text size_describe(uint64_t bytes)
{
    struct size_text size;
    unsigned power = 0;
    while (power < strlen(prefixes) && bytes >> 10 * (power + 1))
        power++;
    int used = snprintf(size.text, sizeof size.text, "%" PRIu64 " bytes", bytes);
    if (power > 1)
        snprintf(size.text + used, sizeof size.text - (size_t)used, " (%.4g %ciB)",
                 (double)bytes / (double)(UINT64_C(1) << 10 * power), prefixes[power - 1]);
    return size;
}
