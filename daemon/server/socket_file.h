/* Creates and removes the listening socket's file, when systemd does not provide the socket. */
#ifndef DAEMON_SERVER_SOCKET_FILE_H
#define DAEMON_SERVER_SOCKET_FILE_H

#include <sys/stat.h>
#include <sys/un.h>

#include "daemon/config/config.h"

/* Start with a zeroed one. */
struct socket_file {
    struct sockaddr_un address;
    bool exists, has_own_directory;
    struct stat identity;
};

/* Returns the socket, which does not block, or an error. */
int socket_file_create(struct socket_file *file, const struct startup_config *config,
                       bool is_private, struct error *error);

/* Removes what was created, unless another daemon's socket has taken its place. */
void socket_file_remove(struct socket_file *file);

#endif
