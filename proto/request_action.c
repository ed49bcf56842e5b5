#include "proto/request_action.h"

#include <inttypes.h>

#include "lib/z85.h"
#include "proto/path.h"
#include "proto/schema_check.h"
#include "proto/vector_file.h"

#define FIELDS_MAX 16
#define ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum shape {
    SHAPE_TEXT,
    SHAPE_NAME, /* a string that is not empty */
    SHAPE_LONG,
    SHAPE_COUNT,     /* from 0 */
    SHAPE_COUNT_INT, /* from 0, in 32 bits */
    SHAPE_FLAG,
    SHAPE_TEXT_LIST,
    SHAPE_TEXT_MAP,
    SHAPE_TEXT_OR_NULL_MAP,
    SHAPE_STATS,
    SHAPE_OBJECT,
};

static const char *const shape_names[] = {
    [SHAPE_TEXT] = "a string",
    [SHAPE_NAME] = "a string that is not empty",
    [SHAPE_LONG] = "an integer",
    [SHAPE_COUNT] = "an integer from 0",
    [SHAPE_COUNT_INT] = "an integer from 0 to 2147483647",
    [SHAPE_FLAG] = "true or false",
    [SHAPE_TEXT_LIST] = "an array of strings",
    [SHAPE_TEXT_MAP] = "an object whose values are strings",
    [SHAPE_TEXT_OR_NULL_MAP] = "an object whose values are strings or null",
    [SHAPE_STATS] = "a string of JSON, or an object with no fractions (they would be rounded)",
    [SHAPE_OBJECT] = "an object",
};

/* Lists of these end with an empty one. */
struct field_rule {
    const char *name;
    enum shape shape;
    enum json_need need;
    const struct field_rule *members; /* of an object */
};

static const struct field_rule vector_rules[] = {
    {"storageType", SHAPE_NAME, JSON_REQUIRED, NULL},
    {"pathOrInlineDv", SHAPE_NAME, JSON_REQUIRED, NULL},
    {"offset", SHAPE_COUNT_INT, JSON_OPTIONAL, NULL},
    {"sizeInBytes", SHAPE_COUNT_INT, JSON_REQUIRED, NULL},
    {"cardinality", SHAPE_COUNT, JSON_REQUIRED, NULL},
    {"maxRowIndex", SHAPE_COUNT, JSON_OPTIONAL, NULL},
    {0},
};

static const struct field_rule format_rules[] = {
    {"provider", SHAPE_NAME, JSON_REQUIRED, NULL},
    {"options", SHAPE_TEXT_MAP, JSON_OPTIONAL, NULL},
    {0},
};

static const struct field_rule action_rules[ACTION_UNKNOWN][FIELDS_MAX] =
    {
        [ACTION_ADD] =
            {
                {"path", SHAPE_NAME, JSON_REQUIRED, NULL},
                {"partitionValues", SHAPE_TEXT_OR_NULL_MAP, JSON_OPTIONAL, NULL},
                {"size", SHAPE_COUNT, JSON_REQUIRED, NULL},
                {"modificationTime", SHAPE_LONG, JSON_OPTIONAL, NULL},
                {"dataChange", SHAPE_FLAG, JSON_OPTIONAL, NULL},
                {"stats", SHAPE_STATS, JSON_OPTIONAL, NULL},
                {"tags", SHAPE_TEXT_OR_NULL_MAP, JSON_OPTIONAL, NULL},
                {"deletionVector", SHAPE_OBJECT, JSON_OPTIONAL, vector_rules},
                {"baseRowId", SHAPE_COUNT, JSON_OPTIONAL, NULL},
                {"defaultRowCommitVersion", SHAPE_COUNT, JSON_OPTIONAL, NULL},
                {"clusteringProvider", SHAPE_TEXT, JSON_OPTIONAL, NULL},
            },
        [ACTION_REMOVE] =
            {
                {"path", SHAPE_NAME, JSON_REQUIRED, NULL},
                {"deletionTimestamp", SHAPE_LONG, JSON_OPTIONAL, NULL},
                {"dataChange", SHAPE_FLAG, JSON_OPTIONAL, NULL},
                {"extendedFileMetadata", SHAPE_FLAG, JSON_OPTIONAL, NULL},
                {"partitionValues", SHAPE_TEXT_OR_NULL_MAP, JSON_OPTIONAL, NULL},
                {"size", SHAPE_COUNT, JSON_OPTIONAL, NULL},
                {"stats", SHAPE_STATS, JSON_OPTIONAL, NULL},
                {"tags", SHAPE_TEXT_OR_NULL_MAP, JSON_OPTIONAL, NULL},
                {"deletionVector", SHAPE_OBJECT, JSON_OPTIONAL, vector_rules},
                {"baseRowId", SHAPE_COUNT, JSON_OPTIONAL, NULL},
                {"defaultRowCommitVersion", SHAPE_COUNT, JSON_OPTIONAL, NULL},
                /* So that a listed add can be sent back as a remove. */
                {"modificationTime", SHAPE_LONG, JSON_OPTIONAL, NULL},
                {"clusteringProvider", SHAPE_TEXT, JSON_OPTIONAL, NULL},
            },
        [ACTION_CDC] =
            {
                {"path", SHAPE_NAME, JSON_REQUIRED, NULL},
                {"partitionValues", SHAPE_TEXT_OR_NULL_MAP, JSON_OPTIONAL, NULL},
                {"size", SHAPE_COUNT, JSON_REQUIRED, NULL},
                {"dataChange", SHAPE_FLAG, JSON_OPTIONAL, NULL},
                {"tags", SHAPE_TEXT_OR_NULL_MAP, JSON_OPTIONAL, NULL},
            },
        [ACTION_METADATA] =
            {
                {"id", SHAPE_NAME, JSON_REQUIRED, NULL},
                {"name", SHAPE_TEXT, JSON_OPTIONAL, NULL},
                {"description", SHAPE_TEXT, JSON_OPTIONAL, NULL},
                {"format", SHAPE_OBJECT, JSON_OPTIONAL, format_rules},
                {"schemaString", SHAPE_NAME, JSON_REQUIRED, NULL},
                {"partitionColumns", SHAPE_TEXT_LIST, JSON_REQUIRED, NULL},
                {"createdTime", SHAPE_LONG, JSON_OPTIONAL, NULL},
                {"configuration", SHAPE_TEXT_MAP, JSON_REQUIRED, NULL},
            },
        [ACTION_PROTOCOL] =
            {
                {"minReaderVersion", SHAPE_COUNT_INT, JSON_REQUIRED, NULL},
                {"minWriterVersion", SHAPE_COUNT_INT, JSON_REQUIRED, NULL},
                {"readerFeatures", SHAPE_TEXT_LIST, JSON_OPTIONAL, NULL},
                {"writerFeatures", SHAPE_TEXT_LIST, JSON_OPTIONAL, NULL},
            },
        [ACTION_TXN] =
            {
                {"appId", SHAPE_NAME, JSON_REQUIRED, NULL},
                {"version", SHAPE_LONG, JSON_REQUIRED, NULL},
                {"lastUpdated", SHAPE_LONG, JSON_OPTIONAL, NULL},
            },
        [ACTION_DOMAIN_METADATA] =
            {
                {"domain", SHAPE_NAME, JSON_REQUIRED, NULL},
                {"configuration", SHAPE_TEXT, JSON_REQUIRED, NULL},
                {"removed", SHAPE_FLAG, JSON_OPTIONAL, NULL},
            },
};

static bool holds_only_texts(const json_t *container, bool or_null)
{
    const char *key = NULL;
    json_t *member = NULL;
    size_t i = 0;

    json_array_foreach (container, i, member)
        if (!json_is_string(member))
            return false;
    json_object_foreach ((json_t *)container, key, member)
        if (!json_is_string(member) && !(or_null && json_is_null(member)))
            return false;
    return true;
}

static bool holds_a_real(const json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;
    size_t i = 0;

    json_array_foreach (value, i, member)
        if (holds_a_real(member))
            return true;
    json_object_foreach ((json_t *)value, key, member)
        if (holds_a_real(member))
            return true;
    return json_is_real(value);
}

static bool has_shape(const json_t *value, enum shape shape)
{
    json_int_t number = json_integer_value(value);

    switch (shape) {
    case SHAPE_TEXT:
        return json_is_string(value);
    case SHAPE_NAME:
        return json_string_length(value) > 0;
    case SHAPE_LONG:
        return json_is_integer(value);
    case SHAPE_COUNT:
        return json_is_integer(value) && number >= 0;
    case SHAPE_COUNT_INT:
        return json_is_integer(value) && number >= 0 && number <= INT32_MAX;
    case SHAPE_FLAG:
        return json_is_boolean(value);
    case SHAPE_TEXT_LIST:
        return json_is_array(value) && holds_only_texts(value, false);
    case SHAPE_TEXT_MAP:
    case SHAPE_TEXT_OR_NULL_MAP:
        return json_is_object(value) && holds_only_texts(value, shape == SHAPE_TEXT_OR_NULL_MAP);
    case SHAPE_STATS:
        return json_is_string(value) || (json_is_object(value) && !holds_a_real(value));
    default:
        return json_is_object(value);
    }
}

static json_t *json_as_text(const json_t *value)
{
    CLEANUP(buf_done) struct buf text = {0};

    json_append(&text, value);
    return json_string(buf_text(&text));
}

static int read_fields(const struct field_rule *rules, const json_t *object, json_t **ret_copy,
                       struct error *err)
{
    const char *names[FIELDS_MAX] = {0};
    json_auto_t *copy = json_object();

    for (size_t i = 0; rules[i].name; i++)
        names[i] = rules[i].name;
    if (json_check_keys(object, names, err) < 0)
        return -1;

    for (const struct field_rule *rule = rules; rule->name; rule++) {
        json_t *value = json_object_get(object, rule->name);
        bool absent = !value || json_is_null(value);

        if (absent && rule->need == JSON_OPTIONAL)
            continue;
        if (absent || !has_shape(value, rule->shape))
            return error_set(err, ERR_INVALID_COMMIT, "'%s' %smust be %s", rule->name,
                             absent ? "is missing; it " : "", shape_names[rule->shape]);
        if (rule->members) {
            if (read_fields(rule->members, value, &value, err) < 0)
                return error_wrap(err, "'%s'", rule->name);
        } else if (rule->shape == SHAPE_STATS && json_is_object(value)) {
            value = json_as_text(value);
        } else {
            json_incref(value);
        }
        json_object_set_new(copy, rule->name, value);
    }
    *ret_copy = TAKE(copy);
    return 0;
}

static void set_default(json_t *object, const char *key, json_t *value)
{
    if (json_object_get(object, key))
        json_decref(value);
    else
        json_object_set_new(object, key, value);
}

int request_action_read(enum action_kind kind, const json_t *body, json_t **ret_body,
                        struct error *err)
{
    if (read_fields(action_rules[kind], body, ret_body, err) < 0)
        return -1;
    if (action_is_file(kind)) {
        set_default(*ret_body, "partitionValues", json_object());
        set_default(*ret_body, "dataChange", json_boolean(kind != ACTION_CDC));
    }
    if (kind == ACTION_DOMAIN_METADATA)
        set_default(*ret_body, "removed", json_false());
    return 0;
}

int request_stats_read(const json_t *body, int64_t *ret_num_records, struct error *err)
{
    const char *text = json_get_text(body, "stats");
    struct scan scan = scan_start(span_of(text ? text : "{}"));
    CLEANUP(buf_done) struct buf scratch = {0};
    int64_t num_records = -1;
    struct span key;
    struct span value;

    scan_object(&scan);
    while (scan_key(&scan, &key) && scan_value(&scan, &value)) {
        bool fits = true;

        key = value_text(key, &scratch);
        if (span_equal(key, span_of("numRecords")))
            fits = value_to_int64(value, &num_records) && num_records >= 0;
        else if (span_equal(key, span_of("tightBounds")))
            fits = value_is_true(value) || value_is_false(value);
        else if (span_equal(key, span_of("minValues")) || span_equal(key, span_of("maxValues")) ||
                 span_equal(key, span_of("nullCount")))
            fits = value_is_object(value);
        if (!fits && !value_is_null(value))
            return error_set(err, ERR_INVALID_COMMIT, "'stats': %.*s cannot be %.*s",
                             (int)key.length, key.data, (int)MIN(value.length, 100), value.data);
    }
    if (!scan_finish(&scan))
        return error_set(err, ERR_INVALID_COMMIT, "'stats' must hold a JSON object: %s",
                         scan.problem);
    *ret_num_records = num_records;
    return 0;
}

int request_vector_check(const char *table, const json_t *vector, struct error *err)
{
    const char *type = json_get_text(vector, "storageType");
    const char *place = json_get_text(vector, "pathOrInlineDv");
    size_t length = strlen(place);
    bool encoded = strspn(place, Z85_ALPHABET) == length;

    if (text_equal(type, "p")) {
        if (!strstr(place, ":/"))
            return error_set(err, ERR_INVALID_COMMIT, "'pathOrInlineDv' must be an absolute URI");
        return path_check_writable(table, place, err);
    }
    if (text_equal(type, "u")) {
        if (!encoded || length < VECTOR_UUID_LENGTH ||
            strspn(place, ALPHANUMERIC) < length - VECTOR_UUID_LENGTH)
            return error_set(err, ERR_INVALID_COMMIT,
                             "'pathOrInlineDv' must be a UUID in Z85, after an optional prefix of "
                             "letters and digits");
        return 0;
    }
    if (!text_equal(type, "i"))
        return error_set(err, ERR_INVALID_COMMIT, "'storageType' must be u, i or p");
    if (json_object_get(vector, "offset"))
        return error_set(err, ERR_INVALID_COMMIT, "an inline vector has no 'offset'");

    /* Z85 spells four bytes in five characters. */
    size_t size = (size_t)json_integer_value(json_object_get(vector, "sizeInBytes"));
    if (!encoded || length != (size + 3) / 4 * 5)
        return error_set(err, ERR_INVALID_COMMIT,
                         "'pathOrInlineDv' must be 'sizeInBytes' bytes in Z85");
    return 0;
}

int request_metadata_complete(json_t *metadata, struct error *err)
{
    json_t *properties = json_object_get(metadata, "configuration");
    const char *text = json_get_text(metadata, "schemaString");
    json_auto_t *given = NULL;

    set_default(metadata, "format", json_pack("{ss}", "provider", "parquet"));
    json_t *format = json_object_get(metadata, "format");
    set_default(format, "options", json_object());
    if (!text_equal(json_get_text(format, "provider"), "parquet"))
        return error_set(err, ERR_INVALID_COMMIT, "'format': the provider must be parquet");
    if (properties_complete(properties, err) < 0)
        return -1;
    if (json_parse_object(text, strlen(text), &given, err) < 0) {
        err->kind = ERR_INVALID_SCHEMA;
        return error_wrap(err, "'schemaString'");
    }

    json_auto_t *schema = json_deep_copy(given);
    if (schema_complete(schema, err) < 0 || schema_check_mapping(schema, properties, err) < 0 ||
        schema_check_partitioning(schema, json_object_get(metadata, "partitionColumns"), err) < 0)
        return -1;
    if (*text != '{' || !json_equal(schema, given))
        json_object_set_new(metadata, "schemaString", json_as_text(schema));
    return 0;
}
