#include "cuda/chosen_gpus.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/gpu_list.h"

/* A device's UUID starts with "GPU-". */
#define PREFIX_LENGTH 4

static bool entry_names(const struct gpu_list_entry *entry, const struct gpu *gpu)
{
    if (entry->index >= 0)
        return entry->index == gpu->index;
    return strncasecmp(entry->uuid, gpu->info.uuid + PREFIX_LENGTH, entry->uuid_length) == 0;
}

static int entry_find(const struct gpu_list_entry *entry, const struct gpu *gpus, uint32_t count,
                      struct error *error)
{
    int found = -1;
    for (uint32_t i = 0; i < count; i++) {
        if (!entry_names(entry, &gpus[i]))
            continue;
        if (found >= 0)
            return error_set(
                error, -EINVAL,
                "more than one GPU has a UUID that starts with '%.*s'; give more of it",
                entry->word_length, entry->word);
        found = (int)i;
    }
    if (found < 0 && entry->index >= 0 && memchr(entry->word, '-', (size_t)entry->word_length))
        return error_set(
            error, -EINVAL,
            "there is no GPU '%ld', which the range %.*s includes: give indices from 0 to %u",
            entry->index, entry->word_length, entry->word, count - 1);
    if (found < 0 && strncasecmp(entry->word, "MIG-", strlen("MIG-")) == 0)
        return error_set(
            error, -EINVAL,
            "there is no GPU '%.*s' among those that the driver shows: a process sees only one MIG "
            "instance, so name it in CUDA_VISIBLE_DEVICES, and run a daemon for each",
            entry->word_length, entry->word);
    if (found < 0)
        return error_set(error, -EINVAL,
                         "there is no GPU '%.*s': give an index from 0 to %u, or the start of a "
                         "UUID from nvidia-smi -L",
                         entry->word_length, entry->word, count - 1);
    return found;
}

int gpus_choose(const char *selection, const struct gpu *gpus, uint32_t count, uint32_t *chosen,
                struct error *error)
{
    if (!selection) {
        for (uint32_t i = 0; i < count; i++)
            chosen[i] = i;
        return (int)count;
    }
    bool taken[BACKEND_MAX_DEVICES] = {false};
    struct gpu_list list = {selection};
    int total = 0, status;
    while ((status = gpu_list_next(&list, error)) > 0) {
        int found = entry_find(&list.entry, gpus, count, error);
        if (found < 0)
            return found;
        if (!taken[found])
            chosen[total++] = (uint32_t)found;
        taken[found] = true;
    }
    return status < 0 ? status : total;
}
