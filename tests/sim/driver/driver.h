/* The driver's state, all of it guarded by one lock that every call holds unless it is waiting. */
#ifndef TESTS_SIM_DRIVER_DRIVER_H
#define TESTS_SIM_DRIVER_DRIVER_H

#include <cuda.h>
#include <pthread.h>

#include "base/list.h"
#include "tests/sim/driver/settings.h"
#include "tests/sim/support.h"

enum {
    MAX_DEVICES = 16
};

enum object_kind {
    OBJECT_CONTEXT,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_MODULE,
    OBJECT_FUNCTION,
    OBJECT_MEMORY,
    OBJECT_REGISTRATION,
    OBJECT_KINDS,
};

struct device {
    unsigned number; /* in the machine, whichever devices are visible */
    unsigned references;
    CUcontext context;
    size_t memory_used;
    uint64_t busy_until_ns; /* when the latest kernel of a set time ends */
    size_t live[OBJECT_KINDS];
};

/* The start of whatever a handle names. Objects are never freed, so stale handles are known. */
struct object {
    enum object_kind kind;
    struct device *device;
    bool destroyed;
};

extern struct driver {
    pthread_mutex_t lock;
    pid_t process; /* that called cuInit */
    CUresult sticky_error;
    const char *call; /* of the thread that last entered */
    uint64_t clock;   /* orders issues and observations */
} driver;

enum need {
    NEED_LIBRARY,
    NEED_INIT,
    NEED_CONTEXT
};

/* Holds the lock on return if, and only if, it succeeds. */
CUresult driver_enter(const char *call, enum need need);
void driver_leave(const CUresult *entered);

/* Opens every entry point: returns if the call may not go ahead, else locks until it returns. */
#define DRIVER_ENTER(need)                                                                         \
    __attribute__((cleanup(driver_leave))) const CUresult entered = driver_enter(__func__, need);  \
    if (entered)                                                                                   \
    return entered

/* Sleeps without the lock. */
void driver_pause(uint64_t microseconds);

void context_make_current(CUcontext context);
struct device *device_current(void);

/* Returns a zeroed object of `size` bytes; its address is its handle. */
void *object_create(enum object_kind kind, struct device *device, size_t size);
/* Aborts unless the handle names a live object of this kind. */
void *object_get(void *handle, enum object_kind kind);
void object_destroy(struct object *object);
void objects_require_none(const struct device *device);

#endif
