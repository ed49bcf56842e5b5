/* Writes the files of one snapshot: manifests as they fill, and last the metadata file, by which
 * readers find the rest. Calls block. */
#pragma once

#include "daemon/maintenance/iceberg/changes.h"
#include "daemon/maintenance/iceberg/current.h"
#include "proto/iceberg/manifest.h"

/* `{0}` is one that has not started. It must not move. */
struct output {
    const struct task *task;
    struct iceberg_mapping *mapping;
    struct iceberg_target target;
    struct iceberg_index index; /* the snapshot's manifests so far */
    struct iceberg_totals added, removed;
    size_t manifests_written;
    int64_t files_planned; /* for progress; or 0 */

    struct iceberg_describer *describer;
    struct manifest_draft *draft; /* NULL while it would be empty */
    struct new_file *waiting;     /* for their footers to be read */
    size_t waiting_count;
    struct text_list written; /* the URLs that no metadata file names */
};

/* Takes `mapping`. `previous` is the last metadata file, or NULL. */
void output_start(struct output *output, const struct task *task, struct iceberg_mapping *mapping,
                  int64_t sequence, const json_t *previous);
/* Deletes what it wrote, as far as it can, unless the metadata file may have landed. */
void output_done(struct output *output);

/* Two visitors of add actions. The first refuses what it can without a request to the store. */
int output_screen(void *context, const struct action *add, struct error *err);
int output_add(void *context, const struct action *add, struct error *err);

/* Takes the manifests of `base` that still hold, and the files that stay of the others. Fails with
 * ERR_NOT_FOUND if one that it needs is gone or damaged. */
int output_inherit(struct output *output, struct iceberg_index *base, const struct changes *changes,
                   struct error *err);

/* Writes all but the metadata file, and adds to the snapshot's `summary` what it knows. */
int output_finish(struct output *output, json_t *summary, struct error *err);
/* `parent` is as in struct iceberg_revision. */
int output_publish(struct output *output, int64_t version, int64_t commit_ms, json_t *summary,
                   const json_t *parent, struct iceberg_export *ret_export, struct error *err);
