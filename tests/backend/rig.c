#include "tests/backend/rig.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"

static void rig_require(bool condition, const char *action, const char *reason)
{
    if (condition)
        return;
    fprintf(stderr, "cannot %s: %s\n", action, reason);
    abort();
}

static void rig_complete(void *context, struct submission *const *submissions, size_t count)
{
    struct rig *rig = context;
    pthread_mutex_lock(&rig->lock);
    for (size_t i = 0; i < count; i++) {
        struct ticket *ticket = container_of(submissions[i], struct ticket, submission);
        rig_require(ticket->completions++ == 0, "go on", "a job completed twice");
    }
    pthread_cond_broadcast(&rig->completed);
    pthread_mutex_unlock(&rig->lock);
}

static void rig_fail(void *context, const char *message)
{
    (void)context;
    rig_require(false, "go on", message);
}

void rig_open(struct rig *rig, const struct backend_ops *ops, const struct backend_options *options)
{
    *rig = (struct rig){
        .ops = ops, .lock = PTHREAD_MUTEX_INITIALIZER, .completed = PTHREAD_COND_INITIALIZER};
    struct backend_options completed = *options;
    completed.context = rig;
    completed.complete = rig_complete;
    completed.fail = rig_fail;
    struct error error = {0};
    rig_require(ops->open(&completed, &rig->backend, &error) == 0, "open", error.message);
    while (ops->device_info(rig->backend, rig->device)->problem[0])
        rig->device++;
}

void rig_close(struct rig *rig)
{
    rig->ops->close(rig->backend);
}

void rig_set_knob(struct rig *rig, const char *name, uint64_t value)
{
    const struct device_info *info = rig->ops->device_info(rig->backend, rig->device);
    uint32_t i = 0;
    while (i < info->knob_count && strcmp(info->knobs[i].name, name) != 0)
        i++;
    rig_require(i < info->knob_count, "find the knob", name);
    rig->knobs.of[i] = value;
}

void rig_prepare(const struct rig *rig, struct ticket *ticket, const struct job *job,
                 uint64_t client)
{
    *ticket = (struct ticket){.submission = {.device = rig->device,
                                             .user = client % 2,
                                             .client = client,
                                             .job = job,
                                             .knobs = rig->knobs}};
    memset(&ticket->submission.outcome, 0xff, sizeof ticket->submission.outcome);
}

void rig_submit(struct rig *rig, struct ticket *ticket)
{
    struct submission *submission = &ticket->submission;
    rig->ops->submit(rig->backend, &submission, 1);
}

void rig_wait(struct rig *rig, const struct ticket *ticket)
{
    pthread_mutex_lock(&rig->lock);
    while (ticket->completions == 0)
        pthread_cond_wait(&rig->completed, &rig->lock);
    pthread_mutex_unlock(&rig->lock);
}

void mirror_create(struct mirror *mirror, struct rig *rig, uint64_t size, bool on_device)
{
    uint64_t page = (uint64_t)getpagesize(), addresses[BACKEND_MAX_DEVICES];
    size = (size + page - 1) / page * page;
    uint8_t *pages = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *mirror = (struct mirror){.size = size, .model = malloc(size), .host = pages + page};
    bool mapped = mirror->model && pages != MAP_FAILED &&
                  mprotect(mirror->host, size, PROT_READ | PROT_WRITE) == 0;
    rig_require(mapped, "map a buffer", strerror(errno));
    memset(mirror->model, 0xa5, size);
    memset(mirror->host, 0, size);
    mirror->host_address = (uintptr_t)mirror->host;

    struct error error = {0};
    if (rig->ops->pin) {
        int result = rig->ops->pin(rig->backend, mirror->host, size, addresses, &error);
        rig_require(result == 0, "pin", error.message);
        mirror->host_address = addresses[rig->device];
    }
    if (on_device) {
        int result =
            rig->ops->allocate(rig->backend, rig->device, size, &mirror->device_address, &error);
        rig_require(result == 0, "allocate", error.message);
        rig_require(mirror->device_address % BACKEND_ALIGNMENT == 0, "allocate", "misaligned");
    }
}

void mirror_destroy(struct mirror *mirror, struct rig *rig)
{
    uint64_t page = (uint64_t)getpagesize();
    struct error error = {0};
    if (mirror->device_address)
        rig->ops->release(rig->backend, rig->device, mirror->device_address, mirror->size);
    if (rig->ops->unpin)
        rig_require(rig->ops->unpin(rig->backend, mirror->host, mirror->size, &error) == 0, "unpin",
                    error.message);
    munmap(mirror->host - page, mirror->size + 2 * page);
    free(mirror->model);
}

static void mirror_transfer(const struct mirror *mirror, struct rig *rig, bool upload)
{
    if (!mirror->device_address)
        return;
    struct operand host = {mirror->host_address, (uintptr_t)mirror->host, {1}, {0}, DTYPE_UINT8};
    struct operand device = {mirror->device_address, 0, {1}, {0}, DTYPE_UINT8};
    struct job job = {.kind = JOB_COPY,
                      .rows = {1, {1, 1, 1, 1}, 1},
                      .walk = {mirror->size, {mirror->size, 1, 1, 1}, 1},
                      .source = upload ? host : device,
                      .destination = upload ? device : host};
    struct ticket ticket;
    rig_prepare(rig, &ticket, &job, 0);
    rig_submit(rig, &ticket);
    rig_wait(rig, &ticket);
    rig_require(ticket.submission.outcome.code == OUTCOME_DONE, "copy a buffer", "the job failed");
}

void mirror_upload(const struct mirror *mirror, struct rig *rig)
{
    memcpy(mirror->host, mirror->model, mirror->size);
    mirror_transfer(mirror, rig, true);
    if (mirror->device_address)
        memset(mirror->host, 0, mirror->size);
}

void mirror_download(const struct mirror *mirror, struct rig *rig)
{
    mirror_transfer(mirror, rig, false);
}
