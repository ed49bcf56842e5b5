#include "proto/properties.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "lib/text.h"

#define CHOICES_MAX 3

static const struct {
    const char *key;
    const char *values[CHOICES_MAX];
} choices[] = {
    {PROPERTY_MAPPING_MODE, {"none", "name", "id"}},
    {PROPERTY_ISOLATION_LEVEL, {"Serializable", "WriteSerializable", "SnapshotIsolation"}},
    {"delta.checkpointPolicy", {"classic", "v2"}},
};

static const char *const flags[] = {
    PROPERTY_ROW_TRACKING_SUSPENDED,       "delta.checkpoint.writeStatsAsJson",
    "delta.checkpoint.writeStatsAsStruct", "delta.enableExpiredLogCleanup",
    "delta.randomizeFilePrefixes",
};

static const struct {
    const char *key;
    int64_t min, max;
} numbers[] = {
    {"delta.checkpointInterval", 1, INT32_MAX},
    {"delta.dataSkippingNumIndexedCols", -1, INT32_MAX},
    {"delta.randomPrefixLength", 1, INT32_MAX},
    {"delta.minReaderVersion", 1, READER_VERSION_FEATURES},
    {"delta.minWriterVersion", 1, WRITER_VERSION_FEATURES},
    {PROPERTY_MAX_COLUMN_ID, 0, INT32_MAX},
};

static const char *const intervals[] = {
    "delta.logRetentionDuration",
    "delta.deletedFileRetentionDuration",
    "delta.setTransactionRetentionDuration",
};

bool property_is(const json_t *properties, const char *key, const char *value)
{
    const char *actual = json_get_text(properties, key);

    return actual && strcasecmp(actual, value) == 0;
}

int64_t property_number(const json_t *properties, const char *key, int64_t fallback)
{
    const char *text = json_get_text(properties, key);
    int64_t number = 0;

    return text && text_to_int64(text, &number) ? number : fallback;
}

enum column_mapping properties_mapping(const json_t *properties)
{
    if (property_is(properties, PROPERTY_MAPPING_MODE, "name"))
        return MAPPING_NAME;
    return property_is(properties, PROPERTY_MAPPING_MODE, "id") ? MAPPING_ID : MAPPING_NONE;
}

unsigned properties_features(const json_t *properties)
{
    unsigned features = 0;
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)properties, key, value) {
        if (property_is(properties, key, "true"))
            features |= feature_by_switch(key);
        if (text_after(key, PROPERTY_CONSTRAINT_PREFIX))
            features |= FEATURE_CHECK_CONSTRAINTS;
    }
    if (properties_mapping(properties) != MAPPING_NONE)
        features |= FEATURE_COLUMN_MAPPING;
    if (property_is(properties, "delta.checkpointPolicy", "v2"))
        features |= FEATURE_V2_CHECKPOINT;
    return features;
}

/* The list's own spelling of `text`, or NULL. */
static const char *spelling_among(const char *text, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] && strcasecmp(text, list[i]) == 0)
            return list[i];
    return NULL;
}

static bool is_among(const char *text, const char *const *list, size_t count)
{
    return spelling_among(text, list, count) != NULL;
}

static bool is_flag(const char *key)
{
    return feature_by_switch(key) || is_among(key, flags, ARRAY_LEN(flags));
}

/* NULL if the property has no fixed set of values, or `value` is not one of them. */
static const char *usual_spelling(const char *key, const char *value)
{
    for (size_t i = 0; i < ARRAY_LEN(choices); i++)
        if (text_equal(key, choices[i].key))
            return spelling_among(value, choices[i].values, CHOICES_MAX);
    return is_flag(key) ? spelling_among(value, (const char *[]){"true", "false"}, 2) : NULL;
}

/* `[interval] N unit [N unit ...]`. Engines refuse months and years, whose length varies. */
static bool is_interval(const char *text)
{
    static const char *const units[] = {"nanosecond", "microsecond", "millisecond", "second",
                                        "minute",     "hour",        "day",         "week"};
    CLEANUP(freep) char *copy = xstrdup(text);
    char *rest = NULL;
    char *word = strtok_r(copy, " ", &rest);
    int64_t amount = 0;

    if (word && strcasecmp(word, "interval") == 0)
        word = strtok_r(NULL, " ", &rest);
    do {
        char *unit = word ? strtok_r(NULL, " ", &rest) : NULL;
        if (!unit || !text_to_int64(word, &amount) || amount < 0)
            return false;
        char *last = unit + strlen(unit) - 1;
        if (tolower((unsigned char)*last) == 's')
            *last = '\0';
        if (!is_among(unit, units, ARRAY_LEN(units)))
            return false;
    } while ((word = strtok_r(NULL, " ", &rest)));
    return true;
}

static int refuse(const char *key, const char *value, const char *wanted, struct error *err)
{
    return error_set(err, ERR_INVALID_COMMIT, "property '%.200s' must be %s, not '%.100s'", key,
                     wanted, value);
}

static int check_property(const char *key, const char *value, struct error *err)
{
    const char *feature = text_after(key, PROPERTY_FEATURE_PREFIX);
    CLEANUP(buf_done) struct buf wanted = {0};
    int64_t number = 0;

    if (feature && !feature_by_name(feature))
        return error_set(err, ERR_UNSUPPORTED_FEATURE, "feature '%.100s' is not supported",
                         feature);
    if (feature && !is_among(value, (const char *[]){"supported", "enabled"}, 2))
        return refuse(key, value, "'supported'", err);
    if (is_flag(key) && !usual_spelling(key, value))
        return refuse(key, value, "true or false", err);
    if (is_among(key, intervals, ARRAY_LEN(intervals)) && !is_interval(value))
        return refuse(key, value, "like 'interval 7 days', in weeks at most", err);

    for (size_t i = 0; i < ARRAY_LEN(choices); i++) {
        if (!text_equal(key, choices[i].key) || is_among(value, choices[i].values, CHOICES_MAX))
            continue;
        for (size_t j = 0; j < CHOICES_MAX && choices[i].values[j]; j++)
            buf_printf(&wanted, "%s%s", j ? " or " : "", choices[i].values[j]);
        return refuse(key, value, buf_text(&wanted), err);
    }
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        if (!text_equal(key, numbers[i].key) ||
            (text_to_int64(value, &number) && number >= numbers[i].min && number <= numbers[i].max))
            continue;
        buf_printf(&wanted, "an integer from %" PRId64 " to %" PRId64, numbers[i].min,
                   numbers[i].max);
        return refuse(key, value, buf_text(&wanted), err);
    }
    return 0;
}

int properties_complete(json_t *properties, struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)properties, key, value) {
        if (!json_is_string(value))
            return error_set(err, ERR_INVALID_COMMIT, "property '%.200s' must be a string", key);
        if (check_property(key, json_string_value(value), err) < 0)
            return -1;
        const char *usual = usual_spelling(key, json_string_value(value));
        if (usual)
            json_string_set(value, usual);
    }
    if (property_is(properties, PROPERTY_ROW_TRACKING_SUSPENDED, "true") &&
        (properties_features(properties) & FEATURE_ROW_TRACKING))
        return error_set(err, ERR_INVALID_COMMIT, "row tracking cannot be enabled and suspended");
    return 0;
}
