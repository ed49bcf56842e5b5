/* A backup is the SQLite database, followed by a line with the digest of all before it. Calls
 * block. */
#pragma once

#include "daemon/state/state.h"

/* Backs the open state up, a few pages at a time between commits. *ret_file has no name, and is the
 * caller's to close. Fails while another backup is being made. */
int backup_make(struct state *state, const char *data_dir, int *ret_file, struct error *err);

/* Checks the digest; else ERR_INVALID_ARGUMENT. Writes the database to `copy`, unless that is -1.
 */
int backup_verify(int file, int copy, struct error *err);

struct restored_backup {
    char *replaced; /* the folder that now has the former database, or NULL; the caller frees it */
    int64_t cancelled_jobs;
    int64_t dropped_claims;
};

/* Makes the backup at `path` the database of a data directory that no daemon is using. What it had
 * in hand is not taken up again, and it is a new daemon's, which must take its storages over. */
int backup_restore(const char *path, const char *data_dir, struct restored_backup *ret_restoration,
                   struct error *err);
