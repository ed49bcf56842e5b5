/* All that deltad keeps in its data directory. No SQL shows through this interface. Calls block
 * unless they say otherwise, and fail with ERR_STATE_UNAVAILABLE. */
#pragma once

#include "daemon/commit/journal.h"

struct state;

/* Makes and locks the data directory, and opens or migrates the database in it. */
int state_open(const char *data_dir, struct state **ret_state, struct error *err);
/* Finishes the writes in hand first. */
void state_close(struct state *state);
DEFINE_CLEANUP(struct state *, state_close)

/* Made with the database: what the owner records know this daemon by. */
const char *state_daemon_id(const struct state *state);
/* Made with it too, and shown to nobody: vended keys are derived from it. */
const char *state_daemon_secret(const struct state *state);

/* For the other files of this folder. */
struct db *state_db(struct state *state);

struct journal *state_journal(struct state *state);
/* The time from which the journal has all its receipts. */
int state_receipts_since(struct state *state, int64_t *ret_epoch_ms, struct error *err);

/* The numbers are stored. */
enum table_mode {
    TABLE_ACTIVE = 0,
    TABLE_FROZEN = 1,   /* its commits wait */
    TABLE_RELEASED = 2, /* handed back to other writers: deltad commits nothing to it */
};

/* Only a managed table is ever other than live. Then it keeps its location and not its name. */
enum table_phase {
    TABLE_LIVE,
    TABLE_STAGED,  /* being created */
    TABLE_DROPPED, /* it can be brought back */
    TABLE_ERASING, /* some of its files may be gone */
};

struct table_record {
    const char *name;
    const char *location;
    int64_t version;
    enum table_mode mode;
    int64_t adopted_version; /* the last that was written before deltad had the table */
    bool created_here;
    const char *id; /* NULL or "" if it is to be derived from the location */
    bool managed;
    int64_t created_ms;
    int64_t revision; /* of the record that says all this */

    enum table_phase phase;
    const char *stager; /* or NULL */
    int64_t closed_ms;
    int64_t expires_ms;
};

int state_load_tables(struct state *state,
                      void (*visit)(void *context, const struct table_record *table), void *context,
                      struct error *err);
/* Does not block. The version is a hint, so losing the last few to a crash does no harm. */
void state_note_version(struct state *state, const char *location, int64_t version);
