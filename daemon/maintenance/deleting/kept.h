/* The files of a table that must not be deleted. It holds 64 bits of each, and every doubt, a
 * collision included, keeps a file. In a folder it also knows a file under any of its links. */
#pragma once

#include "daemon/catalog/table_log.h"
#include "lib/mark_set.h"

/* `{.log = ...}` is an empty one. */
struct kept {
    const struct table_log *log;
    struct mark_set marks;
    struct buf scratch;
};

/* Keeps the file of a file action, and that of its deletion vector, wherever some engine may take
 * them to be. It is an action_visitor of a `struct kept`, and passes over other actions. Fails with
 * ERR_CORRUPT_LOG for a vector that cannot be decoded, and refuses a protocol with an unknown
 * feature, which may need files that no action names. */
int kept_add_action(void *context, const struct action *action, struct error *err);

/* These take a path below the table. */
bool kept_has(const struct kept *kept, const char *key);
/* If that is a symbolic link, keeps it and its target. */
void kept_add_if_link(struct kept *kept, const char *key);

void kept_done(struct kept *kept);

/* Where a path below the table is on this machine; NULL unless the table is in a folder. The caller
 * frees it. */
char *local_path(const struct table_log *log, const char *key);
