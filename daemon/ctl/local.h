/* The daemon that is installed on this machine, for a caller who may read its admin secret. */
#pragma once

#include <stdbool.h>

struct local {
    char *url;
    char *secret;
};

/* Fills a `{0}` from the configuration at `config_path` and the file `admin.secret` beside it.
 * False if either cannot be read, if the daemon does not listen on loopback, or if `url` is neither
 * NULL nor that daemon's: another port of this machine may be anybody's, or a tunnel. */
bool local_find(const char *config_path, const char *url, struct local *local);
void local_done(struct local *local);
