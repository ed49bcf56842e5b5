/* The newest record of each table, hold and pin, and which files of each storage's mirror they
 * cover. Tables, holds and pins change only through their records. As state.h. */
#pragma once

#include "daemon/mirror/record.h"
#include "lib/text.h"

/* One transaction. */
struct mirror_update {
    const char *storage; /* its URL; NULL if it is no longer configured */
    json_t *records;     /* by ascending revision. Those that are not the newest are left out */
    json_t *restated;    /* newer revisions that change nothing; or NULL */
    const struct text_list *files; /* now covered; or NULL */
    bool replaces_files;           /* and no others are */
};

/* Appends the records that took effect to `winners`, in their order, unless it is NULL. */
int state_update_mirror(struct state *state, const struct mirror_update *update, json_t *winners,
                        struct error *err);

int state_load_mirror_files(struct state *state, const char *storage, struct text_list *files,
                            struct error *err);
/* The greatest revision in or below `folder`; -1 if there is no record. */
int state_mirror_revision(struct state *state, const char *folder, int64_t *ret_revision,
                          struct error *err);
/* Appends the record with the kind, location and key of `which` to `records`, if there is one. */
int state_find_record(struct state *state, const struct record *which, json_t *records,
                      struct error *err);
/* Appends those that are kept in no other form: of namespaces, and of tables that are not live. */
int state_load_rowless_records(struct state *state, json_t *records, struct error *err);
/* Appends the storage's next records to `records`. Start with *cursor = 0. */
int state_load_records(struct state *state, const char *storage, int64_t *cursor, int64_t count_max,
                       json_t *records, struct error *err);
/* Forgets the records of holds that would have expired by then. */
int state_forget_holds(struct state *state, int64_t epoch_ms, struct error *err);
