/* How one reading of the configuration differs from another. */
#pragma once

#include "daemon/config/config.h"

/* Whether both have the same principals, secrets and policies, as they were written. */
bool config_same_rules(const struct config *a, const struct config *b);

/* Fails unless a daemon that runs with `current` can take on the principals and policies of
 * `fresh`. */
int config_check_reload(const struct config *current, const struct config *fresh,
                        struct error *err);

/* Adds the keys, such as "[server] listen", whose change takes effect only at a start. */
void config_list_restart_keys(const struct config *started, const struct config *fresh,
                              struct text_list *keys);
