/*
 * The folder of one kept name, and the steps that change it. They block, and only one runs on a
 * folder at a time. Each leaves the folder so that a crash at any moment finds the earlier version
 * or the new one, whole.
 */
#ifndef DAEMON_STORAGE_FOLDER_H
#define DAEMON_STORAGE_FOLDER_H

#include "daemon/storage/array_file.h"
#include "daemon/storage/storage.h"

#define MANIFEST_FILE "manifest.json"
#define NAME_FILE "name"
#define UNFINISHED_SUFFIX ".tmp"

struct folder {
    uid_t uid;
    uint64_t id; /* 0 if the name has none */
    /* It is being made or removed. It then has a suffix, and a daemon that starts deletes it. */
    bool is_unfinished;
    /* Nobody knows which version the disk has, so only a removal may touch it. */
    bool is_frozen;
};

struct file_name folder_name(const struct folder *folder);

/* Returns a descriptor, or a negative error. */
int folder_open(const struct storage *storage, const struct folder *folder, struct error *error);

/* Gives each array of the draft that has no file a new one, after making an unfinished folder.
 * `current`, which may be NULL, is the version that the folder has. */
int folder_prepare(const struct storage *storage, struct folder *folder, const char *name,
                   struct contents *draft, const struct contents *current, struct error *error);

/* Makes the draft, whose files are synced, the folder's version, and removes what that does not
 * need. After a failure it has the earlier version, or is frozen. */
int folder_commit(const struct storage *storage, struct folder *folder, const char *name,
                  const struct contents *draft, struct error *error);

/* Takes back what was written for a draft that was not committed. */
void folder_discard(const struct storage *storage, struct folder *folder,
                    const struct contents *draft, const struct contents *current);

/* After a failure it is as it was, or is frozen. */
int folder_remove(const struct storage *storage, struct folder *folder, struct error *error);

/* Looks for missing and truncated files. */
int folder_check(const struct storage *storage, const struct folder *folder,
                 const struct contents *contents, struct error *error);

/* Makes sure that the version which a crash has left is on the disk, and removes what else it left.
 */
int folder_recover(const struct storage *storage, const struct folder *folder,
                   const struct contents *contents, struct error *error);

#endif
