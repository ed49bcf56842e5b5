/* The paths in file actions: URIs, relative to the table or absolute.
 *
 * A file's key is the same for all its spellings. It is the decoded path below the table, else the
 * file's location, else (for a scheme that is no location's) the URI as written. */
#pragma once

#include "lib/map.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/scan.h"

#define PATH_BYTES_MAX 4096

struct file_key {
    struct span text; /* the URI itself, or a part of the scratch buffer */
    bool foreign;     /* outside the table */
};

/* Takes whatever an engine wrote: a `%` that starts no escape stands for itself. */
struct file_key path_key(const char *table, struct span uri, struct buf *scratch);

/* Fails with ERR_INVALID_COMMIT if an engine could resolve `uri` to somewhere its key hides. */
int path_check_confined(struct span uri, struct error *err);

/* Also fails unless every engine can parse `uri`, and it names a file outside any log. */
int path_check_writable(const char *table, const char *uri, struct error *err);

/* Collects the distinct foreign keys. `{0}` is an empty one. */
struct foreign_paths {
    struct text_list list;
    struct map seen;
};

void foreign_paths_note(struct foreign_paths *paths, struct file_key key);
/* Hands the list over. */
struct text_list foreign_paths_take(struct foreign_paths *paths);
void foreign_paths_done(struct foreign_paths *paths);
