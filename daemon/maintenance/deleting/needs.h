/* Works out from the log which files the retained versions need, and which have expired. */
#pragma once

#include "daemon/maintenance/deleting/kept.h"
#include "daemon/maintenance/deleting/retention.h"

struct needs {
    struct horizon horizon;
    struct kept kept;
    /* Sorted keys that the log says were removed before the cutoff. `kept` overrules it. */
    struct text_list expired;
    /* False if a file that the log does not name may be one that a retained version needed. */
    bool complete;
};

/* Releases `newest` as soon as it can. With `thorough` it also looks in the commits before the
 * horizon for expired files, which checkpoints forget. Either way, call needs_done(). */
int needs_find(struct needs *needs, const struct inventory *inventory, struct table_state *newest,
               int64_t retention_ms, bool thorough, struct error *err);
bool needs_has_expired(const struct needs *needs, const char *key);
void needs_done(struct needs *needs);
