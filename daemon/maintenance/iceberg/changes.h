/* What a run of commits does to an export, found without the table's snapshot. Calls block. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "lib/map.h"
#include "proto/iceberg/index.h"

/* `{0}` is an empty one. */
struct changes {
    const char *table;
    json_t *protocol, *metadata; /* the bodies in force; set them to those before the commits */
    bool changes_data;
    bool has_vacuum;

    struct map by_url;
    struct change **files; /* in the order of the log */
    size_t count, capacity;
    int64_t version; /* that is being read */
};

void changes_done(struct changes *changes);
int changes_read(struct changes *changes, const struct task *task, int64_t first, int64_t last,
                 struct error *err);

/* Whether the export's entry for this file must go, as it was removed or added anew. The export has
 * no file with a deletion vector. */
bool changes_displace(const struct changes *changes, struct span url);
bool changes_may_displace_from(const struct changes *changes,
                               const struct iceberg_manifest *manifest);

/* Visits the add action of each file that the commits have added and left live. */
int changes_each_add(const struct changes *changes, action_visitor *visit, void *context,
                     struct error *err);

/* Where a file action's file is. The caller frees it. `ret_foreign` may be NULL. */
char *file_action_url(const char *table, const struct action *action, bool *ret_foreign);
