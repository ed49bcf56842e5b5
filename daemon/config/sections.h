/* Reads the sections of the configuration file into a config, by the tables of keys.c. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/ini_file.h"

/* Sets in `config`, which holds the defaults, what the file says. After a failure `config` is fit
 * only to be freed. */
int sections_apply(const struct ini_file *file, struct config *config, struct error *err);

/* The line that sets `key` in [server], or 0. */
unsigned sections_server_line(const struct ini_file *file, const char *key);
