#include "base/gpu_list.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define SEPARATORS ", \t"
#define PREFIX_LENGTH 4

/* The first group of a UUID has eight digits, so a dash after at most three starts a range. */
#define UUID_GROUP_DIGITS 8
#define MAX_RANGE_DIGITS 3

static bool word_is_range(const char *word, size_t length)
{
    size_t first = strspn(word, DIGITS);
    size_t last = word[first] == '-' ? strspn(word + first + 1, DIGITS) : 0;
    return first > 0 && first <= MAX_RANGE_DIGITS && last > 0 && last <= MAX_RANGE_DIGITS &&
           first + 1 + last == length;
}

/* nvidia-smi puts "GPU-" before the UUID of a GPU, and "MIG-" before that of a part of one. */
static bool word_has_prefix(const char *word)
{
    return strncasecmp(word, "GPU-", PREFIX_LENGTH) == 0 ||
           strncasecmp(word, "MIG-", PREFIX_LENGTH) == 0;
}

static bool word_is_bare_uuid(const char *word, size_t length)
{
    size_t group = strspn(word, HEX_DIGITS);
    return group == length ||
           (group == UUID_GROUP_DIGITS && strspn(word, HEX_DIGITS "-") == length);
}

/* A word of digits alone is an index, even though a UUID could start that way. */
static int word_read(struct gpu_list *list, const char *word, size_t length, struct error *error)
{
    struct gpu_list_entry *entry = &list->entry;
    *entry = (struct gpu_list_entry){.index = -1, .word = word, .word_length = (int)length};
    list->last_index = -1;
    if (word_is_range(word, length) || strspn(word, DIGITS) == length) {
        char *end;
        entry->index = strtol(word, &end, 10);
        list->last_index = *end == '-' ? strtol(end + 1, NULL, 10) : entry->index;
        if (entry->index > list->last_index)
            return error_set(error, -EINVAL, "the range %.*s runs backwards", (int)length, word);
    } else if (word_has_prefix(word) || word_is_bare_uuid(word, length)) {
        entry->uuid = word_has_prefix(word) ? word + PREFIX_LENGTH : word;
        entry->uuid_length = (size_t)(word + length - entry->uuid);
    } else {
        return error_set(error, -EINVAL,
                         "\"%.*s\" is not an index, a range such as 0-3, or a GPU's UUID",
                         (int)length, word);
    }
    return 1;
}

int gpu_list_next(struct gpu_list *list, struct error *error)
{
    if (list->entry.index < list->last_index) {
        list->entry.index++;
        return 1;
    }
    const char *word = list->rest + strspn(list->rest, SEPARATORS);
    size_t length = strcspn(word, SEPARATORS);
    if (length == 0)
        return list->entry.word ? 0 : error_set(error, -EINVAL, "\"%s\" names no GPU", list->rest);
    list->rest = word + length;
    return word_read(list, word, length, error);
}
