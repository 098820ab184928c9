#include "daemon/config/gpu_list.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define SEPARATORS ", \t"

/* With a dash after so few digits, a word cannot be the start of a UUID. */
#define MAX_INDEX_DIGITS 3

static int list_add(char *list, size_t size, const char *word, size_t length, struct error *error)
{
    size_t used = strlen(list);
    if (used + length + 1 >= size)
        return error_set(error, -EINVAL, "the list is longer than %zu bytes", size - 1);
    snprintf(list + used, size - used, "%s%.*s", used ? "," : "", (int)length, word);
    return 0;
}

static int list_add_range(char *list, size_t size, long first, long last, struct error *error)
{
    if (first > last)
        return error_set(error, -EINVAL, "the range %ld-%ld runs backwards", first, last);
    int status = 0;
    for (long index = first; index <= last && status == 0; index++) {
        char word[24];
        status =
            list_add(list, size, word, (size_t)snprintf(word, sizeof word, "%ld", index), error);
    }
    return status;
}

static bool word_is_range(const char *word, size_t length)
{
    size_t first = strspn(word, DIGITS);
    size_t last = word[first] == '-' ? strspn(word + first + 1, DIGITS) : 0;
    return first > 0 && first <= MAX_INDEX_DIGITS && last > 0 && last <= MAX_INDEX_DIGITS &&
           first + 1 + last == length;
}

/* An index, or the start of a UUID, whose first group has eight digits. */
static bool word_is_name(const char *word, size_t length)
{
    size_t group = strspn(word, DIGITS "abcdefABCDEF");
    return strncasecmp(word, "GPU-", 4) == 0 || strncasecmp(word, "MIG-", 4) == 0 ||
           group == length || (group == 8 && strspn(word, DIGITS "abcdefABCDEF-") == length);
}

int gpu_list_parse(char *list, size_t size, const char *text, struct error *error)
{
    memset(list, 0, size);
    if (!*text || strcasecmp(text, "all") == 0)
        return 0;
    for (const char *word = text; *(word += strspn(word, SEPARATORS));) {
        size_t length = strcspn(word, SEPARATORS);
        int status;
        if (word_is_range(word, length))
            status = list_add_range(list, size, strtol(word, NULL, 10),
                                    strtol(strchr(word, '-') + 1, NULL, 10), error);
        else if (word_is_name(word, length))
            status = list_add(list, size, word, length, error);
        else
            status = error_set(error, -EINVAL,
                               "\"%.*s\" is not an index, a range such as 0-3, or a GPU's UUID",
                               (int)length, word);
        if (status < 0)
            return status;
        word += length;
    }
    return *list ? 0 : error_set(error, -EINVAL, "\"%s\" names no GPU", text);
}
