/* The two ends of `put` and `get`, which `store` shares: publishing an array, and saving one. */
#ifndef CLIENT_CTL_COMMANDS_NAMES_H
#define CLIENT_CTL_COMMANDS_NAMES_H

#include "client/ctl/files/array.h"
#include "client/ctl/files/output.h"
#include "client/ctl/session/session.h"

/* `given` is the value of --access, or NULL. */
struct gpuoffload_publish_options access_parse(const char *given);

void array_publish(struct gpuoffload_buffer *buffer, const struct array *array, const char *name,
                   const struct gpuoffload_publish_options *options);

/* Writes a .npy file, or the bare elements if `raw`, and commits it. `label` names the array. */
void array_save(struct session *session, struct gpuoffload_buffer *buffer, struct array array,
                const char *label, bool raw, struct output *output);

#endif
