/* Brings the facts about a table's log up to date, from a listing and the commits that are new. It
 * never loads a snapshot. */
#pragma once

#include "daemon/catalog/cache.h"
#include "daemon/maintenance/schedule/dossier.h"

/* Of more new commits than this, only the last are read. */
#define SURVEY_COMMITS_MAX 256

struct survey {
    struct table_log log;
    struct snapshot_cache *cache;
    int64_t likely_version;
    struct log_facts facts; /* those known; after a success, those found */
    bool recut;             /* the start of the log may have moved */
    bool counts_every_file; /* as small, whatever its size */

    bool started_over;        /* the log does not continue the one known */
    bool lacks_terms;         /* the table's properties are in no commit that was read */
    struct tally removals;    /* of the new commits */
    struct tally small_files; /* how many more each of them left */
};

/* Blocks. The caller frees the tallies, whatever the result. */
int survey_run(struct survey *survey, struct error *err);
