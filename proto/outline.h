/* What deltad needs to know of a commit that an engine wrote, and will publish byte for byte. */
#pragma once

#include "lib/digest.h"
#include "lib/json.h"
#include "lib/text.h"
#include "proto/errors.h"

struct outline {
    /* The same when the writer tries this commit again at a later version: a digest of
     * `commitInfo.txnId`, else of its file actions' paths, else of its other actions. */
    struct digest writer;
    /* The distinct locations outside the table that its actions name (data, change data and
     * deletion vector files). One that is no location, such as `gs://b/f`, stays as written. */
    struct text_list foreign_paths;

    /* The bodies of these actions, or NULL. */
    json_t *protocol;
    json_t *metadata;
    bool has_transaction_id;
    bool is_stamped; /* its first action is a commitInfo with an in-commit timestamp */
    int64_t stamp_ms;
};

/* Fails with ERR_INVALID_COMMIT on what would leave the table unreadable or reach out of it: no
 * action, a line that is no JSON object, a known action without the fields that replay needs, a
 * path with a `..` segment, a version 0 without protocol and metadata. The rest, table features
 * included, is the engine's business. */
int outline_read(struct outline *outline, const char *table, int64_t version, const char *data,
                 size_t length, struct error *err);
void outline_done(struct outline *outline);

/* The commit's `commitInfo`, or NULL if it has none that can be read. The caller releases it. */
json_t *commit_info_read(const char *data, size_t length);
