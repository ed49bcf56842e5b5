#include "proto/feature.h"

#include <assert.h>
#include <inttypes.h>
#include <strings.h>

#include "lib/text.h"

#define READER_VERSION_COLUMN_MAPPING 2
#define WRITER_VERSION_DEFAULT 2

static const struct feature_row {
    unsigned feature;
    const char *name;
    const char *switch_property;
    const char *preview_name;
    uint8_t legacy_writer_version; /* the first that implies it */
    bool for_readers;
    unsigned needs;
} rows[] = {
    {FEATURE_APPEND_ONLY, "appendOnly", "delta.appendOnly", .legacy_writer_version = 2},
    {FEATURE_INVARIANTS, "invariants", .legacy_writer_version = 2},
    {FEATURE_CHECK_CONSTRAINTS, "checkConstraints", .legacy_writer_version = 3},
    {FEATURE_CHANGE_DATA_FEED, "changeDataFeed", "delta.enableChangeDataFeed",
     .legacy_writer_version = 4},
    {FEATURE_GENERATED_COLUMNS, "generatedColumns", .legacy_writer_version = 4},
    {FEATURE_COLUMN_MAPPING, "columnMapping", .legacy_writer_version = 5, .for_readers = true},
    {FEATURE_IDENTITY_COLUMNS, "identityColumns", .legacy_writer_version = 6},
    {FEATURE_COLUMN_DEFAULTS, .name = "allowColumnDefaults"},
    {FEATURE_DELETION_VECTORS, "deletionVectors", "delta.enableDeletionVectors",
     .for_readers = true},
    {FEATURE_ROW_TRACKING, "rowTracking", "delta.enableRowTracking",
     .needs = FEATURE_DOMAIN_METADATA},
    {FEATURE_TIMESTAMP_NTZ, "timestampNtz", .for_readers = true},
    {FEATURE_DOMAIN_METADATA, .name = "domainMetadata"},
    {FEATURE_V2_CHECKPOINT, "v2Checkpoint", .for_readers = true},
    {FEATURE_ICEBERG_COMPAT_V1, "icebergCompatV1", "delta.enableIcebergCompatV1",
     .needs = FEATURE_COLUMN_MAPPING},
    {FEATURE_ICEBERG_COMPAT_V2, "icebergCompatV2", "delta.enableIcebergCompatV2",
     .needs = FEATURE_COLUMN_MAPPING},
    {FEATURE_CLUSTERING, "clustering", .needs = FEATURE_DOMAIN_METADATA},
    {FEATURE_VACUUM_PROTOCOL_CHECK, "vacuumProtocolCheck", .for_readers = true},
    {FEATURE_IN_COMMIT_TIMESTAMP, "inCommitTimestamp",
     .switch_property = "delta.enableInCommitTimestamps"},
    {FEATURE_TYPE_WIDENING, "typeWidening", "delta.enableTypeWidening", "typeWidening-preview",
     .for_readers = true},
    {FEATURE_VARIANT, "variantType", .preview_name = "variantType-preview", .for_readers = true},
    {FEATURE_VARIANT_SHREDDING, "variantShredding", "delta.enableVariantShredding",
     "variantShredding-preview", .for_readers = true, .needs = FEATURE_VARIANT},
    {FEATURE_CHECKPOINT_PROTECTION, .name = "checkpointProtection"},
    {FEATURE_CATALOG_MANAGED, "catalogManaged", .for_readers = true,
     .needs = FEATURE_IN_COMMIT_TIMESTAMP},
};

#define ROWS_END (rows + ARRAY_LEN(rows))

unsigned feature_by_name(const char *name)
{
    for (const struct feature_row *row = rows; name && row < ROWS_END; row++)
        if (strcasecmp(name, row->name) == 0 || text_equal(name, row->preview_name))
            return row->feature;
    return 0;
}

const char *feature_name(unsigned features)
{
    const struct feature_row *row = rows;

    while (row < ROWS_END && !(row->feature & features))
        row++;
    assert(row < ROWS_END);
    return row->name;
}

unsigned feature_by_switch(const char *key)
{
    for (const struct feature_row *row = rows; row < ROWS_END; row++)
        if (text_equal(key, row->switch_property))
            return row->feature;
    return 0;
}

static unsigned listed_features(const json_t *action, const char *list)
{
    unsigned features = 0;
    size_t i = 0;
    json_t *name = NULL;

    json_array_foreach (json_object_get(action, list), i, name)
        features |= feature_by_name(json_string_value(name));
    return features;
}

static unsigned implied_features(int64_t reader_version, int64_t writer_version)
{
    unsigned features = 0;

    if (writer_version >= WRITER_VERSION_FEATURES)
        return 0;
    for (const struct feature_row *row = rows; row < ROWS_END; row++)
        if (row->legacy_writer_version && row->legacy_writer_version <= writer_version &&
            (!row->for_readers || reader_version >= READER_VERSION_COLUMN_MAPPING))
            features |= row->feature;
    return features;
}

struct protocol protocol_of(const json_t *action)
{
    struct protocol protocol = {
        .reader_version = json_integer_value(json_object_get(action, "minReaderVersion")),
        .writer_version = json_integer_value(json_object_get(action, "minWriterVersion")),
    };

    protocol.features = implied_features(protocol.reader_version, protocol.writer_version) |
                        listed_features(action, "readerFeatures") |
                        listed_features(action, "writerFeatures");
    return protocol;
}

static int check_known(const char *role, int64_t version, int64_t version_max, const json_t *names,
                       struct error *err)
{
    size_t i = 0;
    json_t *name = NULL;

    if (version > version_max)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "%s version %" PRId64 " is not supported; the highest is %" PRId64, role,
                         version, version_max);
    if (names && !json_is_null(names) && !json_is_array(names))
        return error_set(err, ERR_UNSUPPORTED_FEATURE, "the %s features are not a list", role);
    json_array_foreach (names, i, name)
        if (!feature_by_name(json_string_value(name)))
            return error_set(err, ERR_UNSUPPORTED_FEATURE, "%s feature '%.100s' is not supported",
                             role, json_is_string(name) ? json_string_value(name) : "");
    return 0;
}

int protocol_check_readable(const json_t *action, struct error *err)
{
    return check_known("reader", protocol_of(action).reader_version, READER_VERSION_FEATURES,
                       json_object_get(action, "readerFeatures"), err);
}

int protocol_check_writable(const json_t *action, struct error *err)
{
    if (protocol_check_readable(action, err) < 0)
        return -1;
    return check_known("writer", protocol_of(action).writer_version, WRITER_VERSION_FEATURES,
                       json_object_get(action, "writerFeatures"), err);
}

static int check_listing(const struct feature_row *row, const json_t *action, struct error *err)
{
    struct protocol protocol = protocol_of(action);
    bool for_readers = listed_features(action, "readerFeatures") & row->feature;
    bool for_writers = listed_features(action, "writerFeatures") & row->feature;
    bool implied =
        row->legacy_writer_version && protocol.reader_version == READER_VERSION_COLUMN_MAPPING;

    if (for_readers && !row->for_readers)
        return error_set(err, ERR_INVALID_COMMIT, "'%s' belongs in writerFeatures only", row->name);
    if (row->for_readers && for_readers != for_writers && !implied)
        return error_set(err, ERR_INVALID_COMMIT,
                         "'%s' belongs in both readerFeatures and writerFeatures", row->name);
    if (for_writers && (row->needs & ~protocol.features))
        return error_set(err, ERR_INVALID_COMMIT, "feature '%s' needs the feature '%s'", row->name,
                         feature_name(row->needs));
    return 0;
}

int protocol_check_new(const json_t *action, struct error *err)
{
    struct protocol protocol = protocol_of(action);
    bool lists_readers = protocol.reader_version == READER_VERSION_FEATURES;
    bool lists_writers = protocol.writer_version == WRITER_VERSION_FEATURES;

    if (protocol_check_writable(action, err) < 0)
        return -1;
    if (protocol.reader_version < 1 || protocol.writer_version < 1)
        return error_set(err, ERR_INVALID_COMMIT,
                         "minReaderVersion and minWriterVersion start at 1");
    if (lists_readers && !lists_writers)
        return error_set(err, ERR_INVALID_COMMIT, "minReaderVersion 3 needs minWriterVersion 7");
    if (lists_readers != json_is_array(json_object_get(action, "readerFeatures")))
        return error_set(err, ERR_INVALID_COMMIT,
                         "'readerFeatures' and minReaderVersion 3 need each other");
    if (lists_writers != json_is_array(json_object_get(action, "writerFeatures")))
        return error_set(err, ERR_INVALID_COMMIT,
                         "'writerFeatures' and minWriterVersion 7 need each other");
    for (const struct feature_row *row = rows; row < ROWS_END; row++)
        if (check_listing(row, action, err) < 0)
            return -1;
    return 0;
}

void protocol_list_features(json_t *action, unsigned features)
{
    json_t *readers = json_object_get(action, "readerFeatures");
    json_t *writers = json_object_get(action, "writerFeatures");

    for (const struct feature_row *row = rows; row < ROWS_END; row++) {
        if (!(row->feature & features))
            continue;
        if (writers)
            json_array_append_new(writers, json_string(row->name));
        if (readers && row->for_readers)
            json_array_append_new(readers, json_string(row->name));
    }
}

json_t *protocol_choose(struct protocol wanted)
{
    int64_t reader = MAX(wanted.reader_version, 1);
    int64_t writer = wanted.writer_version > 0 ? wanted.writer_version : WRITER_VERSION_DEFAULT;
    unsigned features = wanted.features | implied_features(reader, wanted.writer_version);
    bool for_readers = false;

    for (const struct feature_row *row = rows; row < ROWS_END; row++)
        if (row->feature & features)
            features |= row->needs;
    for (const struct feature_row *row = rows; row < ROWS_END; row++) {
        if (!(row->feature & features))
            continue;
        int first = row->legacy_writer_version;
        writer = MAX(writer, first ? first : WRITER_VERSION_FEATURES);
        for_readers |= row->for_readers;
    }
    if (reader == READER_VERSION_FEATURES)
        writer = WRITER_VERSION_FEATURES;
    if (for_readers)
        reader = writer == WRITER_VERSION_FEATURES ? READER_VERSION_FEATURES
                                                   : READER_VERSION_COLUMN_MAPPING;

    json_t *action = json_pack("{sIsI}", "minReaderVersion", (json_int_t)reader, "minWriterVersion",
                               (json_int_t)writer);
    if (reader == READER_VERSION_FEATURES)
        json_object_set_new(action, "readerFeatures", json_array());
    if (writer == WRITER_VERSION_FEATURES)
        json_object_set_new(action, "writerFeatures", json_array());
    protocol_list_features(action, features);
    return action;
}
