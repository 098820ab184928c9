#include "daemon/server/socket_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/config/user_database.h"
#include "proto/wire.h"

/* Leaves room for the terminator, and for the mark of a socket that is not yet in place. */
#define MAX_PATH_LENGTH (sizeof((struct sockaddr_un *)0)->sun_path - 2)

static int path_error(struct error *error, const char *action, const char *path)
{
    int cause = errno;
    return error_set(error, -cause, "cannot %s %s: %s%s", action, path, strerror(cause),
                     cause == EACCES ? " (choose another place with --socket)" : "");
}

static const char *environment_get(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int path_make_private(char path[PATH_MAX], struct error *error)
{
    const char *places[] = {environment_get("XDG_RUNTIME_DIR"), environment_get("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (!places[i] || *places[i] != '/')
            continue;
        size_t length = (size_t)snprintf(path, PATH_MAX, "%s/gpuoffload-XXXXXX", places[i]);
        if (length + strlen("/socket") <= MAX_PATH_LENGTH && mkdtemp(path)) {
            snprintf(path + length, PATH_MAX - length, "/socket");
            return 0;
        }
    }
    return path_error(error, "make a directory in", "/tmp");
}

static void path_choose(char path[PATH_MAX], const char *configured)
{
    const char *given = *configured ? configured : environment_get("GPUOFFLOAD_SOCKET");
    const char *runtime = geteuid() != 0 ? environment_get("XDG_RUNTIME_DIR") : NULL;
    if (!given && runtime)
        snprintf(path, PATH_MAX, "%s/gpuoffload/socket", runtime);
    else
        snprintf(path, PATH_MAX, "%s", given ? given : WIRE_SYSTEM_SOCKET);
}

/* The socket's mode decides who connects, so the umask must not close its directory. */
static int directory_make(const char *directory, struct error *error)
{
    if (access(directory, F_OK) == 0)
        return 0;
    mode_t mask = umask(0);
    int status = mkdir(directory, 0755);
    umask(mask);
    return status < 0 && errno != EEXIST ? path_error(error, "create", directory) : 0;
}

/* Keeps two daemons that start together from both finding the path free. Anyone who can read the
 * directory can hold this lock, so it is not waited for long. */
static int directory_lock(const char *directory)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; fd >= 0 && tries < 200 && flock(fd, LOCK_EX | LOCK_NB) < 0; tries++)
        if (errno != EWOULDBLOCK || usleep(10000) < 0)
            break;
    return fd;
}

static int path_check_free(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT ? 0 : path_error(error, "examine", path);
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, -EEXIST, "%s exists and is not a socket", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int cause = probe < 0 || connect(probe, (const void *)address, sizeof *address) < 0 ? errno : 0;
    if (probe >= 0)
        close(probe);
    if (cause == 0 || cause == EAGAIN)
        return error_set(error, -EADDRINUSE, "another daemon is listening on %s", path);
    errno = cause;
    return cause == ECONNREFUSED ? 0 : path_error(error, "tell whether a daemon is using", path);
}

/* Without socket_group, the group is gpuoffload if that exists and this user may assign it. */
static int path_set_group(const char *path, uint64_t group, struct error *error)
{
    bool required = group != CONFIG_NO_GROUP;
    if (!required && user_database_find_group("gpuoffload", &group, error) < 0)
        return error->code == -EINVAL ? 0 : error->code;
    if (lchown(path, (uid_t)-1, (gid_t)group) < 0 && required)
        return path_error(error, "give socket_group to", path);
    return 0;
}

/* The socket appears under its name only when it is ready, so whoever sees it can connect. */
static int socket_put_in_place(struct socket_file *file, int fd,
                               const struct startup_config *config, struct error *error)
{
    const char *path = file->address.sun_path;
    struct sockaddr_un draft = file->address;
    draft.sun_path[strlen(path)] = '~';
    int status = path_check_free(&file->address, error);
    if (status < 0 || (status = path_check_free(&draft, error)) < 0)
        return status;
    unlink(draft.sun_path);
    mode_t mask = umask(~(mode_t)config->socket_mode & 0777);
    status = bind(fd, (const void *)&draft, sizeof draft);
    umask(mask);
    if (status < 0)
        return path_error(error, "create", path);
    if (!file->has_own_directory)
        status = path_set_group(draft.sun_path, config->socket_group, error);
    if (status == 0 && (listen(fd, INT_MAX) < 0 || lstat(draft.sun_path, &file->identity) < 0 ||
                        rename(draft.sun_path, path) < 0))
        status = path_error(error, "listen on", path);
    if (status < 0)
        unlink(draft.sun_path);
    file->exists = status == 0;
    return status;
}

int socket_file_create(struct socket_file *file, const struct startup_config *config,
                       bool is_private, struct error *error)
{
    char path[PATH_MAX];
    if (!is_private || *config->socket)
        path_choose(path, config->socket);
    else if (path_make_private(path, error) == 0)
        file->has_own_directory = true;
    else
        return error->code;
    if (strlen(path) > MAX_PATH_LENGTH)
        return error_set(error, -ENAMETOOLONG, "the socket's path is longer than %zu bytes: %s",
                         MAX_PATH_LENGTH, path);
    file->address.sun_family = AF_UNIX;
    memcpy(file->address.sun_path, path, strlen(path) + 1);

    const char *directory = dirname(path);
    if (directory_make(directory, error) < 0)
        return error->code;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return path_error(error, "make a socket for", file->address.sun_path);
    int lock = directory_lock(directory);
    int status = socket_put_in_place(file, fd, config, error);
    if (lock >= 0)
        close(lock);
    if (status < 0)
        close(fd);
    return status < 0 ? status : fd;
}

void socket_file_remove(struct socket_file *file)
{
    struct sockaddr_un address = file->address;
    struct stat status;
    if (file->exists && lstat(address.sun_path, &status) == 0 &&
        status.st_dev == file->identity.st_dev && status.st_ino == file->identity.st_ino)
        unlink(address.sun_path);
    if (file->has_own_directory)
        rmdir(dirname(address.sun_path));
    file->exists = file->has_own_directory = false;
}
