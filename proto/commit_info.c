#include "proto/commit_info.h"

#include <string.h>

/* Far below the 128 levels at which delta-rs gives up. */
#define CALLER_INFO_DEPTH_MAX 32
#define DEFAULT_OPERATION "WRITE"

int commit_info_check(const json_t *info, struct error *err)
{
    if (json_deeper_than(info, CALLER_INFO_DEPTH_MAX))
        return error_set(err, ERR_INVALID_COMMIT, "it is nested deeper than %d levels",
                         CALLER_INFO_DEPTH_MAX);
    return 0;
}

/* Sets nothing for NULL. A header's bytes need not be UTF-8, but JSON's must. */
static void set_text(json_t *object, const char *key, const char *text)
{
    if (!text)
        return;
    CLEANUP(freep) char *repaired = xstrdup(text);

    utf8_repair(repaired);
    json_object_set_new(object, key, json_string(repaired));
}

static void set_number(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

/* A retry must be known by the very bytes of its key. */
static void set_key(json_t *entry, const char *key)
{
    set_text(entry, "idempotencyKey", key);
    if (!key || text_equal(key, json_get_text(entry, "idempotencyKey")))
        return;
    CLEANUP(freep) char *hex = xcalloc(2 * strlen(key) + 1, 1);

    hex_encode(key, strlen(key), hex);
    set_text(entry, "idempotencyKeyHex", hex);
}

void commit_info_prepare(struct transaction *transaction, const char *operation,
                         const struct author *author)
{
    json_auto_t *entry = json_object();
    struct buf text = {0};

    if (!operation || *operation == '\0')
        operation = json_get_text(transaction->commit_info, "operation");
    transaction->operation = xstrdup(operation && *operation ? operation : DEFAULT_OPERATION);
    transaction->principal = xstrdup(author->principal);

    set_text(entry, "principal", author->principal);
    set_key(entry, author->idempotency_key);
    set_text(entry, "requestDigest",
             digest_hex(author->content ? author->content : &transaction->traits.digest).text);
    set_text(entry, "operation", transaction->operation);
    set_number(entry, "numAddedFiles", transaction->added_files);
    set_number(entry, "numRemovedFiles", transaction->removed_files);
    if (transaction->commit_info)
        json_object_set(entry, "commitInfo", transaction->commit_info);
    json_append(&text, entry);
    transaction->history_entry = buf_take(&text);
}

int64_t in_commit_timestamp_after(const struct snapshot *base, int64_t now_ms)
{
    return MAX(now_ms, MIN(base->summary.timestamp_ms, INT64_MAX - 1) + 1);
}

struct commit_stamp commit_stamp_after(const struct snapshot *base,
                                       const struct table_config *config, int64_t now_ms,
                                       const char *id)
{
    bool stamped = config->active & FEATURE_IN_COMMIT_TIMESTAMP;

    return (struct commit_stamp){
        .timestamp_ms = stamped ? in_commit_timestamp_after(base, now_ms) : now_ms,
        .in_commit_timestamp = stamped,
        .row_tracking = config->active & FEATURE_ROW_TRACKING,
        .base_version = base->summary.version,
        .id = id,
    };
}

/* Spark reads these objects as maps of strings, so other values are spelled as JSON. */
static void lift_text_map(json_t *info, const json_t *own, const char *name)
{
    json_t *given = json_object_get(own, name);
    const char *key = NULL;
    json_t *value = NULL;

    if (!json_is_object(given))
        return;
    json_t *lifted = json_object();
    json_object_foreach (given, key, value) {
        CLEANUP(buf_done) struct buf text = {0};
        if (json_is_null(value))
            continue;
        json_append(&text, value);
        set_text(lifted, key, json_is_string(value) ? json_string_value(value) : buf_text(&text));
    }
    json_object_set_new(info, name, lifted);
}

static json_t *describe(const struct commit_stamp *stamp, const struct transaction *const *members,
                        size_t count)
{
    const struct transaction *first = members[0];
    const json_t *own = count == 1 ? first->commit_info : NULL;
    const char *operation = first->operation;
    const char *principal = first->principal;
    int64_t read_version = first->traits.read_version;
    json_t *info = json_object();

    for (size_t i = 1; i < count; i++) {
        if (!text_equal(members[i]->operation, first->operation))
            operation = DEFAULT_OPERATION;
        if (!text_equal(members[i]->principal, first->principal))
            principal = NULL;
    }
    if (stamp->in_commit_timestamp)
        set_number(info, "inCommitTimestamp", stamp->timestamp_ms);
    set_number(info, "timestamp", stamp->timestamp_ms);
    set_text(info, "userName", principal);
    set_text(info, "operation", operation);
    json_object_set_new(info, "operationParameters",
                        first->blind_append ? json_pack("{ss}", "mode", "Append") : json_object());
    lift_text_map(info, own, "operationParameters");
    lift_text_map(info, own, "operationMetrics");
    set_text(info, "userMetadata", json_get_text(own, "userMetadata"));
    if (stamp->base_version >= 0)
        set_number(info, "readVersion",
                   read_version == NO_READ_VERSION ? stamp->base_version : read_version);
    json_object_set_new(info, "isBlindAppend", json_boolean(first->blind_append));
    /* Whether rewritten rows kept their ids is inside the data files, which deltad does not read.
     */
    if (stamp->row_tracking)
        json_object_set_new(info, "tags",
                            json_pack("{ss}", "delta.rowTracking.preserved",
                                      first->removes.count && first->adds.count && !first->by_worker
                                          ? "false"
                                          : "true"));
    set_text(info, "engineInfo", "deltad/" DELTAD_VERSION);
    set_text(info, "txnId", stamp->id);
    return info;
}

void commit_info_write(const struct commit_stamp *stamp, const struct transaction *const *members,
                       size_t count, struct buf *out)
{
    json_auto_t *info = describe(stamp, members, count);

    buf_puts(out, "{\"commitInfo\":");
    json_append(out, info);
    /* The entries are text already: reopen the object to splice them in. */
    buf_truncate(out, out->length - 1);
    buf_puts(out, ",\"deltad\":{\"commits\":[");
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_putc(out, ',');
        buf_puts(out, members[i]->history_entry);
    }
    buf_puts(out, "]}}}\n");
}
