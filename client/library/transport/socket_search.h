/*
 * Where to look for the daemon, and what to tell the user when it is not there. A socket that the
 * caller or $GPUOFFLOAD_SOCKET names is the only one tried. Otherwise the user's own daemon comes
 * first, and then the system's.
 */
#ifndef CLIENT_LIBRARY_TRANSPORT_SOCKET_SEARCH_H
#define CLIENT_LIBRARY_TRANSPORT_SOCKET_SEARCH_H

#include <limits.h>
#include <stdbool.h>

struct socket_search {
    const char *path;         /* the socket to try now */
    char user_path[PATH_MAX]; /* empty if $XDG_RUNTIME_DIR is not set */
    bool user_socket_is_dead; /* it was tried first, and nobody was listening */
};

/* `given` is the caller's socket, or NULL. */
void socket_search_start(struct socket_search *search, const char *given);

/* Connecting to `path` failed with the errno value `cause`. Moves on to the next socket and returns
 * true if there is one to try. */
bool socket_search_next(struct socket_search *search, int cause);

/* Reports that connecting to `path` failed with the errno value `cause`, and what to do about it.
 */
int socket_search_report(const struct socket_search *search, int cause);

#endif
