#include "client/library/transport/socket_search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/library/support/report.h"
#include "proto/wire.h"

#define START_SYSTEM_SERVICE "start the service with `systemctl start gpuoffloadd.socket`"
#define START_USER_SERVICE "start your own service with `systemctl --user start gpuoffloadd.socket`"

void socket_search_start(struct socket_search *search, const char *given)
{
    search->user_socket_is_dead = false;
    search->user_path[0] = '\0';
    const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
    if (runtime && *runtime)
        snprintf(search->user_path, sizeof search->user_path, "%s/gpuoffload/socket", runtime);

    const char *variable = secure_getenv("GPUOFFLOAD_SOCKET");
    if (given)
        search->path = given;
    else if (variable && *variable)
        search->path = variable;
    else if (access(search->user_path, F_OK) == 0)
        search->path = search->user_path;
    else
        search->path = WIRE_SYSTEM_SOCKET;
}

static bool nobody_is_listening(int cause)
{
    return cause == ENOENT || cause == ECONNREFUSED;
}

/* systemd leaves a socket's file behind when it stops the unit, as does a daemon that is killed. */
bool socket_search_next(struct socket_search *search, int cause)
{
    if (search->path != search->user_path || !nobody_is_listening(cause))
        return false;
    search->user_socket_is_dead = true;
    search->path = WIRE_SYSTEM_SOCKET;
    return true;
}

static const char *socket_search_advice(const struct socket_search *search)
{
    if (search->user_socket_is_dead)
        return START_USER_SERVICE ", or the system's with the same command without --user";
    if (strcmp(search->path, WIRE_SYSTEM_SOCKET) == 0)
        return START_SYSTEM_SERVICE;
    if (strcmp(search->path, search->user_path) == 0)
        return START_USER_SERVICE;
    return "start a daemon there with `gpuoffloadd --socket PATH`";
}

int socket_search_report(const struct socket_search *search, int cause)
{
    const char *path = search->path;
    bool tried_both = search->user_socket_is_dead;
    if (nobody_is_listening(cause))
        return report(-cause,
                      "no daemon is listening at %s%s%s (%s): run your program as `gpuoffloadd -- "
                      "COMMAND`, or %s",
                      tried_both ? search->user_path : "", tried_both ? " or at " : "", path,
                      strerror(cause), socket_search_advice(search));
    if (cause == EACCES || cause == EPERM)
        return report(-EACCES,
                      "permission denied for the socket %s: join the group that owns it, usually "
                      "the gpuoffload group, and log in again%s",
                      path, tried_both ? ", or " START_USER_SERVICE : "");
    if (cause == EAGAIN)
        return report(-ETIMEDOUT,
                      "timed out connecting to %s: its queue of new clients stayed full", path);
    return report(-cause, "cannot connect to %s: %s", path, strerror(cause));
}
