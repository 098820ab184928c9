/* The daemon's settings, their defaults, and the keys that set them. */
#ifndef DAEMON_CONFIG_CONFIG_H
#define DAEMON_CONFIG_CONFIG_H

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/runtime/size_text.h"

#define CONFIG_DEFAULT_PATH "/etc/gpuoffload.conf"
#define CONFIG_TEXT_SIZE 1024
#define CONFIG_NO_GROUP UINT64_MAX
#define CONFIG_MOST_KEYS 32

enum quota {
    QUOTA_PINNED_BYTES,
    QUOTA_DEVICE_BYTES,
    QUOTA_KEPT_BYTES,
    QUOTA_UNREAD_REPLIES, /* the last that counts bytes */
    QUOTA_CONNECTIONS,
    QUOTA_HANDLES,
    QUOTA_NAMES,
    QUOTA_QUEUED_OPERATIONS,
    QUOTA_EXPRESSIONS,
    QUOTA_END
};

/* These are the names that the file and the status use. */
extern const char *const quota_names[QUOTA_END];

/* One quota of one user, from a [user NAME] section. */
struct quota_override {
    uid_t uid;
    enum quota quota;
    struct size_limit limit;
};

/* The settings that only a restart can change. */
struct startup_config {
    char backend[CONFIG_TEXT_SIZE], isa[CONFIG_TEXT_SIZE];
    char socket[CONFIG_TEXT_SIZE], gpus[CONFIG_TEXT_SIZE]; /* empty for the default */
    char tuning_file[CONFIG_TEXT_SIZE];                    /* likewise; or "none" */
    char state_directory[CONFIG_TEXT_SIZE];                /* likewise */
    uint64_t socket_group, socket_mode, threads, poll_microseconds;
    struct size_limit slice_size;
};

struct config {
    struct startup_config startup;
    uint64_t drain_seconds, hang_seconds, idle_seconds;
    struct size_limit pinned_limit, device_limit, cpu_device_limit, device_reserve,
        bookkeeping_limit;
    struct size_limit quotas[QUOTA_END];
    struct quota_override *overrides;
    size_t override_count;

    /* What is doubtful in a file is only warned of, so that a file which once worked still does. */
    struct config_source {
        const char *path;
        int line; /* the one being read, or 0 */
        int key_lines[CONFIG_MOST_KEYS];
        char unknown_users[ERROR_MESSAGE_SIZE];
        char warnings[4096]; /* a line for each, as far as they fit */
        unsigned warning_count;
    } source;
};

void config_init(struct config *config);
void config_destroy(struct config *config);

/* Sets one key, as a line of the file would. It can block on the user database. */
int config_set(struct config *config, const char *section, const char *key, const char *value,
               struct error *error);

/* Applies a file, whose `path` must outlive `config`. A failure names its line, and leaves `config`
 * partly changed. */
int config_read(struct config *config, const char *path, struct error *error);

struct size_limit config_quota(const struct config *config, uid_t uid, enum quota quota);

#endif
