/*
 * A client for test_soak.py, bystander and victim alike.
 *
 *     soak_client SEED
 *
 * It plays scenes, printing each one's name as it starts, until its standard input ends. Anything
 * on standard error is a failure.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/soak/scenes.h"

#define SCENES_A_CONNECTION 30

static bool input_has_ended(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s SEED\n", argv[0]);
        return 2;
    }
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or an assertion outside a test prints nothing */
    struct random random = {strtoull(argv[1], NULL, 10)};
    while (!input_has_ended()) {
        dprintf(STDOUT_FILENO, "connect\n");
        struct client *client = client_connect(random_bits(&random));
        while (!input_has_ended() && !random_one_in(&random, SCENES_A_CONNECTION)) {
            const struct scene *scene = scene_random(&random);
            dprintf(STDOUT_FILENO, "%s\n", scene->name);
            scene_play(scene, client);
        }
        client_free(client);
    }
    return 0;
}
