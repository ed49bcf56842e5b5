/* What the scheduler knows of a table, and keeps across restarts. It only ever decides when a job
 * is submitted: each task plans afresh from the store, so a wrong dossier can delete nothing.
 * Times are milliseconds since the epoch, and 0 for what has not happened. */
#pragma once

#include "daemon/maintenance/schedule/tally.h"
#include "lib/json.h"
#include "proto/segment.h"

#define NEVER INT64_MAX
/* For a duration that a table's property gives wrongly. */
#define UNREADABLE_MS (-1)

/* The order is stored: add to the end. */
enum step {
    STEP_CHECKPOINT,
    STEP_VACUUM,
    STEP_CLEANUP,
    STEP_OPTIMIZE,
    STEP_ICEBERG,
    STEP_COUNT,
};

/* From the table's properties. */
struct table_terms {
    int64_t checkpoint_commits; /* 0 leaves it to the policy */
    int64_t file_retention_ms;  /* of a VACUUM without `force`, which has a floor */
    int64_t log_retention_ms;
    int64_t keeps_log; /* 1 if expired commits must stay */
};

struct table_terms table_terms_of(const json_t *properties);

/* What the last survey found. */
struct log_facts {
    int64_t version; /* the newest; NO_VERSION before the first survey */
    /* Of that version's file, by which a log that has been replaced is known. */
    int64_t version_size;
    int64_t version_ms;
    int64_t checkpoint; /* the newest, or NO_VERSION */
    int64_t changed_ms; /* by the last commit that held more than a commitInfo */
    int64_t edited_ms;  /* by the last MERGE, UPDATE or DELETE, or other removal of rows */
    /* The oldest checkpoint with a log below it, or NO_VERSION; and when that was committed. */
    int64_t cut_version;
    int64_t cut_ms;
    struct table_terms terms;
};

/* The last job of one step. */
struct step_run {
    int64_t ended_ms;
    int64_t took_ms;
    int64_t failures; /* in a row */
    int64_t failed_ms;
    char *failure;
};

struct dossier {
    int64_t opened_ms;
    struct log_facts facts;
    struct tally removals;      /* bytes, by when their files were removed */
    int64_t vacuumed_until_ms;  /* files removed until then are gone */
    int64_t swept_ms;           /* when the last full VACUUM began */
    int64_t swept_until_ms;     /* it took the orphans written until then */
    int64_t swept_pins;         /* a fingerprint of the pins that it spared; 0 for none */
    struct tally small_files;   /* by when they were added */
    int64_t optimized_until_ms; /* OPTIMIZE has dealt with the files added until then */
    int64_t optimized_ms;       /* when the last OPTIMIZE of the whole table ended */
    int64_t futile_optimizes;   /* in a row, that found nothing to do */
    int64_t exported_version;   /* by the last iceberg job in the queue, or NO_VERSION */
    struct step_run runs[STEP_COUNT];
};

void dossier_init(struct dossier *dossier);
void dossier_done(struct dossier *dossier);

/* The stored form. The caller frees it. */
char *dossier_format(const struct dossier *dossier);
/* Into a new dossier. What it cannot read stays unknown. */
void dossier_parse(struct dossier *dossier, const char *record);
