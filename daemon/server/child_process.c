#include "daemon/server/child_process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOCKET_VARIABLE "GPUOFFLOAD_SOCKET="

static struct {
    char *const *arguments;
    char **environment; /* The first entry names the socket. */
    pid_t pid;
} command;

int child_process_prepare(char *const *arguments, struct error *error)
{
    size_t count = 0, kept = 1;
    while (environ[count])
        count++;
    command.arguments = arguments;
    command.environment = calloc(count + 2, sizeof *command.environment);
    if (!command.environment)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], SOCKET_VARIABLE, strlen(SOCKET_VARIABLE)) != 0)
            command.environment[kept++] = environ[i];
    /* If this runs inside a service, only the command should report to its manager. */
    unsetenv("NOTIFY_SOCKET");
    return 0;
}

int child_process_start(const char *socket, struct error *error)
{
    static char variable[256];
    snprintf(variable, sizeof variable, SOCKET_VARIABLE "%s", socket);
    command.environment[0] = variable;

    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int cause = posix_spawnp(&command.pid, command.arguments[0], NULL, &attributes,
                             command.arguments, command.environment);
    posix_spawnattr_destroy(&attributes);
    if (cause == 0)
        return 0;
    command.pid = 0;
    error_format(error, -cause, "cannot run %s: %s", command.arguments[0], strerror(cause));
    return cause == ENOENT ? 127 : 126;
}

bool child_process_is_running(void)
{
    return command.pid > 0;
}

void child_process_signal(int signal)
{
    if (child_process_is_running())
        kill(command.pid, signal);
}

bool child_process_reap(int *status)
{
    int how;
    if (!child_process_is_running() || waitpid(command.pid, &how, WNOHANG) != command.pid)
        return false;
    command.pid = 0;
    *status = WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);
    return true;
}
