/* The command line, and the settings that it and the configuration file give together. */
#ifndef DAEMON_CONFIG_OPTIONS_H
#define DAEMON_CONFIG_OPTIONS_H

#include "daemon/config/config.h"

struct options {
    const char *backend, *socket, *threads, *config; /* NULL unless given */
    bool check_config;
    char *const *command;
};

/* Exits after --help and --version, and with status 2 after wrong usage. */
void options_parse(struct options *options, int count, char **arguments);

/* The file that options_load() reads, or NULL. */
const char *options_config_path(const struct options *options);

/* The defaults, then the file, then the flags. It can block. Destroy `config` in any case. */
int options_load(const struct options *options, struct config *config, struct error *error);

#endif
