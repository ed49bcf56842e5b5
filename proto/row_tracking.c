#include "proto/row_tracking.h"

#include <inttypes.h>

#include "lib/random.h"

#define DOMAIN "delta.rowTracking"

bool row_tracking_applies(const struct table_config *config)
{
    return (config->protocol.features & FEATURE_ROW_TRACKING) &&
           !property_is(config->properties, PROPERTY_ROW_TRACKING_SUSPENDED, "true");
}

int row_tracking_read_mark(const struct snapshot *snapshot, int64_t *ret_mark, struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    struct live_entry domain;
    int64_t mark = -1;

    if (live_set_find(&snapshot->domains, span_of(DOMAIN), &domain)) {
        live_entry_unpack(&domain, &unpacker);
        struct span text = value_member(domain.body, "configuration");
        if (!value_is_string(text) ||
            !value_to_int64(value_member(value_text(text, &scratch), "rowIdHighWaterMark"),
                            &mark) ||
            mark < -1)
            return error_set(err, ERR_CORRUPT_LOG,
                             "the domain " DOMAIN " has no valid rowIdHighWaterMark");
    }
    *ret_mark = mark;
    return 0;
}

void row_tracking_write_mark(int64_t mark, struct buf *out)
{
    buf_printf(out,
               "{\"domainMetadata\":{\"domain\":\"" DOMAIN "\",\"configuration\":"
               "\"{\\\"rowIdHighWaterMark\\\":%" PRId64 "}\",\"removed\":false}}\n",
               mark);
}

struct row_ids row_ids_of(struct span add)
{
    struct row_ids ids = {NO_NUMBER, NO_NUMBER};

    value_to_int64(value_member(add, "baseRowId"), &ids.base);
    value_to_int64(value_member(add, "defaultRowCommitVersion"), &ids.commit_version);
    return ids;
}

void row_ids_write(struct row_ids ids, struct buf *out)
{
    if (ids.base != NO_NUMBER)
        buf_printf(out, ",\"baseRowId\":%" PRId64, ids.base);
    if (ids.commit_version != NO_NUMBER)
        buf_printf(out, ",\"defaultRowCommitVersion\":%" PRId64, ids.commit_version);
}

int row_ids_assign(struct row_id_source *source, const struct file_change *add, struct row_ids *ids,
                   struct error *err)
{
    bool restored = ids->base == NO_NUMBER && add->base_row_id != NO_NUMBER;
    int64_t last = 0;

    if (ids->commit_version == NO_NUMBER)
        ids->commit_version = restored && add->row_commit_version != NO_NUMBER
                                  ? MIN(add->row_commit_version, source->version)
                                  : source->version;
    if (ids->base != NO_NUMBER)
        return 0;
    if (add->num_records == NO_NUMBER)
        return error_set(err, ERR_INVALID_COMMIT,
                         "the feature 'rowTracking' needs numRecords in the file's 'stats'");

    int64_t before_first = restored ? add->base_row_id - 1 : source->mark;
    if (__builtin_add_overflow(before_first, add->num_records, &last) || last == INT64_MAX)
        return error_set(err, ERR_INVALID_COMMIT, "its numRecords would use up the row ids");
    if (restored && last > source->base_mark)
        return error_set(err, ERR_INVALID_COMMIT,
                         "'baseRowId' is only for a file that had these ids before; leave it out");
    ids->base = before_first + 1;
    source->mark = MAX(source->mark, last);
    return 0;
}

void row_tracking_name_columns(json_t *properties, const json_t *old)
{
    static const struct {
        const char *key;
        const char *prefix;
    } columns[] = {
        {PROPERTY_ROW_ID_COLUMN, "_row-id-col-"},
        {PROPERTY_ROW_VERSION_COLUMN, "_row-commit-version-col-"},
    };

    for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
        const char *key = columns[i].key;
        if (json_get_text(old, key))
            json_object_set(properties, key, json_object_get(old, key));
        else if (!json_get_text(properties, key))
            json_object_set_new(properties, key,
                                json_sprintf("%s%s", columns[i].prefix, random_uuid().text));
    }
}

int row_tracking_check_enable(const struct snapshot *base, const struct transaction *transaction,
                              struct error *err)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    struct live_entry file;

    for (size_t cursor = 0; live_set_next(&base->files, &cursor, &file);) {
        live_entry_unpack(&file, &unpacker);
        struct row_ids ids = row_ids_of(file.body);
        if (ids.base != NO_NUMBER && ids.commit_version != NO_NUMBER)
            continue;

        CLEANUP(freep) char *key = xmemdup(file.key.data, file.key.length);
        if (!map_get(&transaction->adds, key) && !map_get(&transaction->removes, key))
            return error_set(err, ERR_INVALID_COMMIT,
                             "enabling 'rowTracking' needs row ids on every file, and '%.300s' has "
                             "none; add it again with dataChange false",
                             key);
    }
    return 0;
}
