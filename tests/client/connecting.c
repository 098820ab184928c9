/* Finding the socket, and each way that connecting can fail. Every path here is the test's own. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/client/fake.h"

#define NOBODY 65534

/* The socket of the test's own that plays the system daemon's. While empty, none is listening. */
static char system_socket[64];
static atomic_int connect_count;

/* Replaces the C library's, so that the library never reaches this machine's real daemon. */
__attribute__((visibility("default"))) int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    struct sockaddr_un target = *addr.__sockaddr_un__;
    connect_count++;
    if (strcmp(target.sun_path, WIRE_SYSTEM_SOCKET) == 0) {
        if (!*system_socket) {
            errno = ENOENT;
            return -1;
        }
        memcpy(target.sun_path, system_socket, sizeof system_socket);
    }
    return (int)syscall(SYS_connect, fd, &target, len);
}

static int connect_to(const char *path, int timeout_ms)
{
    struct gpuoffload_connect_options options = {
        .size = sizeof options, .socket = path, .timeout_ms = timeout_ms};
    struct gpuoffload *gpu;
    int status = gpuoffload_connect(&options, &gpu);
    require((status == 0) == (gpu != NULL));
    gpuoffload_disconnect(gpu);
    return status;
}

static void no_daemon_says_how_to_start_one(void **state)
{
    struct fake *fake = *state;
    close(fake->listener);
    fake->listener = -1;
    assert_fails(connect_to(fake->path, 0), -ECONNREFUSED, fake->path, "gpuoffloadd -- COMMAND");
    unlink(fake->path);
    assert_fails(connect_to(fake->path, 0), -ENOENT, fake->path, "gpuoffloadd --socket PATH");
    char long_path[200];
    snprintf(long_path, sizeof long_path, "%s/%0120d", fake->folder, 0);
    assert_fails(connect_to(long_path, 0), -ENAMETOOLONG, "at most 107");
}

static void connect_without_permission(void *path)
{
    require(geteuid() != 0 || seteuid(NOBODY) == 0);
    require(connect_to(path, 0) == -EACCES && strstr(gpuoffload_error(), "gpuoffload group"));
}

static void permission_denied_names_the_group(void **state)
{
    struct fake *fake = *state;
    assert_int_equal(chmod(fake->path, 0), 0);
    child_run(connect_without_permission, fake->path);
}

/* The variable wins over the runtime folder, where the socket is a link to the fake's. */
static void the_environment_names_the_socket(void **state)
{
    struct fake *fake = *state;
    char folder[64], link[80], missing[64];
    snprintf(folder, sizeof folder, "%s/gpuoffload", fake->folder);
    snprintf(link, sizeof link, "%s/socket", folder);
    snprintf(missing, sizeof missing, "%s/missing", fake->folder);
    assert_int_equal(mkdir(folder, 0700), 0);
    assert_int_equal(symlink(fake->path, link), 0);
    setenv("XDG_RUNTIME_DIR", fake->folder, 1);
    setenv("GPUOFFLOAD_SOCKET", missing, 1);
    assert_fails(connect_to(NULL, 0), -ENOENT, missing);
    unsetenv("GPUOFFLOAD_SOCKET");
    assert_ok(fake_greet(fake, NULL));
    assert_int_equal(gpuoffload_device_count(fake->gpu), FAKE_DEVICES);
    unlink(link);
    rmdir(folder);
}

/* A user's runtime folder with a socket that nobody listens on, as a stopped unit leaves it. */
struct dead_socket {
    char folder[64];
    struct sockaddr_un address;
};

static const char *dead_socket_make(struct dead_socket *dead, const struct fake *fake)
{
    *dead = (struct dead_socket){.address.sun_family = AF_UNIX};
    char *path = dead->address.sun_path;
    snprintf(dead->folder, sizeof dead->folder, "%s/gpuoffload", fake->folder);
    snprintf(path, sizeof dead->address.sun_path, "%s/socket", dead->folder);
    require(mkdir(dead->folder, 0700) == 0);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(fd >= 0 && bind(fd, (struct sockaddr *)&dead->address, sizeof dead->address) == 0);
    close(fd);
    setenv("XDG_RUNTIME_DIR", fake->folder, 1);
    unsetenv("GPUOFFLOAD_SOCKET");
    /* No default search is tried until the library is seen to call the connect() above. */
    int before = connect_count;
    require(connect_to(path, 0) < 0 && connect_count > before);
    return path;
}

static void dead_socket_remove(const struct dead_socket *dead)
{
    unlink(dead->address.sun_path);
    rmdir(dead->folder);
    system_socket[0] = '\0';
}

static void a_dead_user_socket_does_not_hide_the_system_daemon(void **state)
{
    struct fake *fake = *state;
    struct dead_socket dead;
    const char *path = dead_socket_make(&dead, fake);
    assert_fails(connect_to(NULL, 0), -ENOENT, path, WIRE_SYSTEM_SOCKET,
                 "systemctl --user start gpuoffloadd.socket", "without --user");
    memcpy(system_socket, fake->path, sizeof system_socket);
    assert_ok(fake_greet(fake, NULL));
    assert_int_equal(gpuoffload_device_count(fake->gpu), FAKE_DEVICES);
    dead_socket_remove(&dead);
    assert_fails(connect_to(NULL, 0), -ENOENT, "listening at " WIRE_SYSTEM_SOCKET,
                 "systemctl start gpuoffloadd.socket");
}

static void a_named_socket_never_falls_back(void **state)
{
    struct fake *fake = *state;
    struct dead_socket dead;
    const char *path = dead_socket_make(&dead, fake);
    memcpy(system_socket, fake->path, sizeof system_socket);
    assert_fails(connect_to(path, 100), -ECONNREFUSED, path, "systemctl --user start");
    setenv("GPUOFFLOAD_SOCKET", path, 1);
    assert_fails(connect_to(NULL, 100), -ECONNREFUSED, path, "systemctl --user start");
    assert_false(fd_is_readable(fake->listener, 0));
    dead_socket_remove(&dead);
}

static int connect_patiently(void *path)
{
    return connect_to(path, GPUOFFLOAD_FOREVER);
}

/* The fake's backlog holds one client, and one that gave up stays in it. */
static void a_full_backlog_is_retried(void **state)
{
    struct fake *fake = *state;
    assert_fails(connect_to(fake->path, 5), -ETIMEDOUT, fake->path, "answer");
    assert_fails(connect_to(fake->path, 5), -ETIMEDOUT, fake->path, "stayed full");
    struct errand errand;
    errand_start(&errand, connect_patiently, fake->path);
    errand_await_sleep(&errand);
    close(accept(fake->listener, NULL, NULL));
    fake_play_one(fake, reply_of(-EDQUOT, "too many connections"));
    assert_int_equal(errand_finish(&errand), -EDQUOT);
    fake_finish(fake);
}

static void bad_welcomes_are_refused(void **state)
{
    struct fake *fake = *state;
    struct gpuoffload_connect_options options = {.size = sizeof options, .socket = fake->path};
    int descriptors = descriptors_count();
    WireWelcome good = fake->welcome;
    fake->welcome.version = WIRE_VERSION + 1;
    assert_fails(fake_greet(fake, &options), -EOPNOTSUPP, "protocol 2");
    fake->welcome = good;
    fake->welcome.window = 0;
    assert_fails(fake_greet(fake, &options), -EPROTO, "window");
    fake->welcome = good;
    fake->welcome.default_device = FAKE_DEVICES;
    assert_fails(fake_greet(fake, &options), -EPROTO, "2 devices");
    fake_hang_up(fake);
    fake_play_one(fake, reply_of(0, ""));
    assert_fails(connect_to(fake->path, 0), -EPROTO, "not a welcome");
    fake_finish(fake);
    fake_hang_up(fake);
    assert_int_equal(descriptors_count(), descriptors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        listening_test(no_daemon_says_how_to_start_one),
        listening_test(permission_denied_names_the_group),
        listening_test(the_environment_names_the_socket),
        listening_test(a_dead_user_socket_does_not_hide_the_system_daemon),
        listening_test(a_named_socket_never_falls_back),
        listening_test(a_full_backlog_is_retried),
        listening_test(bad_welcomes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
