#include "client/ctl/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"
#include "client/ctl/terminal/text.h"

/* The name is random, so a signal handler may remove it whether or not we have created it yet. */
static char hidden_path[PATH_MAX + 64];

static void hidden_remove(void)
{
    unlink(hidden_path);
}

static void hidden_remove_and_die(int number)
{
    unlink(hidden_path);
    signal(number, SIG_DFL);
    raise(number);
}

static __attribute__((noreturn)) void output_fail(const struct output *output)
{
    fail("cannot write %s: %s", output->label, strerror(errno));
}

static void hidden_choose(const struct output *output, const char *directory)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        output_fail(output);
    snprintf(hidden_path, sizeof hidden_path, "%s.gpuoffloadctl-%016" PRIx64, directory, random);
    at_quick_exit(hidden_remove);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], hidden_remove_and_die) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

static int output_create(const struct output *output, mode_t mode)
{
    const char *slash = strrchr(output->target, '/');
    char *directory = check_memory(
        slash ? strndup(output->target, (size_t)(slash + 1 - output->target)) : strdup("./"));
    hidden_choose(output, directory);
    /* A file without a name can be given one only through /proc. */
    int fd = access("/proc/self/fd", X_OK) == 0 ? open(directory, O_TMPFILE | O_WRONLY, mode) : -1;
    free(directory);
    return fd >= 0 ? fd : open(hidden_path, O_CREAT | O_EXCL | O_WRONLY, mode);
}

/* Only the kernel can tell where a link to nothing leads, by making the file. */
static bool output_follow_link(struct output *output, const char *path)
{
    int made = open(path, O_WRONLY | O_CREAT | O_NOCTTY, 0666);
    return made >= 0 && close(made) == 0 && (output->target = realpath(path, NULL)) &&
           unlink(output->target) == 0;
}

static int output_open_path(struct output *output, const char *path)
{
    struct stat old;
    if (stat(path, &old) < 0) {
        if (errno != ENOENT || !*path)
            return -1;
        if (lstat(path, &old) < 0)
            output->target = check_memory(strdup(path));
        else if (!output_follow_link(output, path))
            return -1;
        return output_create(output, 0666);
    }
    if (!S_ISREG(old.st_mode))
        return open(path, O_WRONLY | O_NOCTTY);
    /* Behave as a plain write would: follow links, respect a read-only file, and keep its mode. */
    if (access(path, W_OK) < 0 || !(output->target = realpath(path, NULL)))
        return -1;
    int fd = output_create(output, old.st_mode & 0777);
    if (fd >= 0)
        fchmod(fd, old.st_mode & 0777);
    return fd;
}

/* Returns the descriptor that the path stands for, or -1. Its file must not be replaced. */
static int path_descriptor(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        int64_t number;
        if (strncmp(path, folders[i], strlen(folders[i])) == 0 &&
            number_parse_integer(path + strlen(folders[i]), &number) && number >= 0 &&
            number <= INT_MAX)
            return (int)number;
    }
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

/* One that closes on exec cannot have been inherited. It may be the daemon's socket. */
static int inherited_duplicate(int fd)
{
    if (fcntl(fd, F_GETFD) == 0)
        return dup(fd);
    errno = EBADF;
    return -1;
}

void output_open(struct output *output, const char *path)
{
    if (*path == '@')
        fail("cannot write %s: only store gives a result a name; for a file, give ./%s", path,
             path);
    int given = path_descriptor(path);
    *output = (struct output){.label = given == STDOUT_FILENO ? "to standard output" : path};
    int fd = given >= 0 ? inherited_duplicate(given) : output_open_path(output, path);
    if (fd < 0 || !(output->file = fdopen(fd, "w")))
        output_fail(output);
    if (isatty(fd))
        fail("will not write binary data to a terminal; give a file, or redirect the output");
}

bool path_has_ending(const char *path, const char *ending)
{
    return strcasecmp(strrchr(path, '.') ?: "", ending) == 0;
}

void output_open_npy(struct output *output, const char *path)
{
    if (path_has_ending(path, ".npz") || path_has_ending(path, ".safetensors"))
        fail("cannot write %s: a result is saved as .npy, so give it that ending", path);
    output_open(output, path);
}

void output_write(struct output *output, const void *bytes, size_t size)
{
    if (fwrite(bytes, 1, size, output->file) != size)
        output_fail(output);
}

void output_write_elements(struct output *output, const struct saved_array *saved)
{
    const void *bytes;
    for (size_t size; (size = saved->next(saved->source, &bytes));)
        output_write(output, bytes, size);
}

static bool output_link(int fd)
{
    return access(hidden_path, F_OK) == 0 ||
           linkat(AT_FDCWD, text_format("/proc/self/fd/%d", fd).chars, AT_FDCWD, hidden_path,
                  AT_SYMLINK_FOLLOW) == 0;
}

void output_commit(struct output *output)
{
    int fd = fileno(output->file);
    if (fflush(output->file) != 0 || ferror(output->file))
        output_fail(output);
    if (output->target && (fsync(fd) < 0 || !output_link(fd)))
        output_fail(output);
    if (fclose(output->file) != 0 || (output->target && rename(hidden_path, output->target) < 0))
        output_fail(output);
    free(output->target);
}
