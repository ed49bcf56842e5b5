/* What the files of this folder share. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "daemon/mirror/file.h"
#include "daemon/mirror/mirror.h"
#include "daemon/state/mirror.h"

struct mirror {
    struct mirrors *mirrors;
    struct storage *storage;
    struct state *state;

    pthread_mutex_t writing; /* held through I/O, and never across owner_permit(); guards these: */
    int64_t revision;        /* the greatest so far */
    size_t files;
    size_t files_after_rewrite;
    json_t *doubtful; /* records that failed, and may be in the storage all the same */
    bool incomplete;  /* the storage lacks some of the database's records */

    pthread_mutex_t lock; /* guards these: */
    STAILQ_HEAD(, pending_write) queue;
    json_t *recovered;   /* records that the database has taken, and the loop has not; or NULL */
    struct error damage; /* no kind if there is none */

    _Atomic bool needs_tending;

    /* The loop's, and the lane's while `tending`. */
    bool tending;
    bool failing;
    json_t *policies; /* as they are to be in the storage; NULL until there are some */
    bool policies_written;
};

struct mirrors {
    const struct services *services;
    struct mirror *items; /* one for each storage */
    size_t count;
    struct lane *lane;
    uv_timer_t timer;
};

/* writing.c. Takes back failed changes, and rewrites a mirror that is incomplete or has grown to
 * many files. It blocks. */
int mirror_tend(struct mirror *mirror, struct error *err);
/* With `writing` held. */
void mirror_note_needs(struct mirror *mirror);

/* recovery.c */
owner_catch_up_fn mirror_catch_up;
/* On the loop: puts recovered records into effect, if nothing is in their way. */
void mirror_apply_recovered(struct mirror *mirror);

/* policies.c */
json_t *policies_describe(const struct config *config);
int policies_write(const struct mirror *mirror, struct error *err);
