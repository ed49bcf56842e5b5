/* Requests for the simulated table, whose commits each name a data file. */
#pragma once

#include "tests/unit/daemon/world.h"

/* The caller frees these. */
char *first_commit(const char *table_id);
char *engine_commit(const char *file);

struct submission *put_text(const char *principal, int64_t version, const char *text,
                            const char *token);
struct submission *put_file(int64_t version, const char *file);
/* The file's name is the idempotency key too. */
struct submission *append_file(const char *file);
struct submission *commit_json(const char *body, const char *key);

/* How many actions of this kind in the log name `file`, and the version of the last. */
unsigned count_in_log(const struct world *world, const char *action, const char *file,
                      int64_t *ret_version);
