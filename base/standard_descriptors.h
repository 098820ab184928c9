#ifndef BASE_STANDARD_DESCRIPTORS_H
#define BASE_STANDARD_DESCRIPTORS_H

#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

/* A closed standard descriptor must go on failing, and not become the next file or socket that the
 * program opens. Returns false, with errno set, if /dev/null cannot take its place. */
static inline bool standard_descriptors_fill(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            continue;
        int opened = open("/dev/null", (fd ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
        if (opened < 0)
            return false;
        if (opened > STDERR_FILENO) /* Another thread was quicker. */
            close(opened);
    }
    return true;
}

#endif
