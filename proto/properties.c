#include "proto/properties.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "lib/clock.h"
#include "lib/text.h"

#define CHOICES_MAX 3
#define SPACES " \t\n\r"
#define LIKE_AN_INTERVAL "like 'interval 7 days', in weeks at most"

static const struct {
    const char *key;
    const char *values[CHOICES_MAX];
} choices[] = {
    {PROPERTY_MAPPING_MODE, {"none", "name", "id"}},
    {PROPERTY_ISOLATION_LEVEL, {"Serializable", "WriteSerializable", "SnapshotIsolation"}},
    {PROPERTY_CHECKPOINT_POLICY, {"classic", "v2"}},
};

static const char *const flags[] = {
    PROPERTY_ROW_TRACKING_SUSPENDED, PROPERTY_STATS_AS_JSON,
    PROPERTY_STATS_AS_STRUCT,        PROPERTY_LOG_CLEANUP,
    "delta.randomizeFilePrefixes",
};

static const struct {
    const char *key;
    int64_t min, max;
} numbers[] = {
    {PROPERTY_CHECKPOINT_INTERVAL, 1, INT32_MAX},
    {"delta.dataSkippingNumIndexedCols", -1, INT32_MAX},
    {"delta.randomPrefixLength", 1, INT32_MAX},
    {"delta.minReaderVersion", 1, READER_VERSION_FEATURES},
    {"delta.minWriterVersion", 1, WRITER_VERSION_FEATURES},
    {PROPERTY_MAX_COLUMN_ID, 0, INT32_MAX},
};

static const char *const intervals[] = {
    PROPERTY_LOG_RETENTION,
    PROPERTY_FILE_RETENTION,
    PROPERTY_TRANSACTION_RETENTION,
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
        if (json_is_string(value) && strcasecmp(json_string_value(value), "true") == 0)
            features |= feature_by_switch(key);
        if (text_after(key, PROPERTY_CONSTRAINT_PREFIX))
            features |= FEATURE_CHECK_CONSTRAINTS;
    }
    if (properties_mapping(properties) != MAPPING_NONE)
        features |= FEATURE_COLUMN_MAPPING;
    if (property_is(properties, PROPERTY_CHECKPOINT_POLICY, "v2"))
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

/* 0 for an unknown unit. Engines refuse months and years, whose length varies. */
static int64_t unit_ns(const char *word)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"nanosecond", 1},
        {"microsecond", 1000},
        {"millisecond", 1000000},
        {"second", NS_PER_SECOND},
        {"minute", 60 * NS_PER_SECOND},
        {"hour", 3600 * NS_PER_SECOND},
        {"day", SECONDS_PER_DAY * NS_PER_SECOND},
        {"week", 7 * SECONDS_PER_DAY * NS_PER_SECOND},
    };
    size_t length = strlen(word);

    length -= tolower((unsigned char)word[length - 1]) == 's';
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(word, units[i].name, length) == 0)
            return units[i].ns;
    return 0;
}

/* A term may have a sign, and seconds a fraction. */
static bool add_term(char *amount, int64_t unit, __int128_t *total_ns)
{
    int sign = *amount == '-' ? -1 : 1;
    char *fraction = amount + (*amount == '-' || *amount == '+');
    const char *whole = strsep(&fraction, ".");
    int64_t count = 0;

    if (unit == 0 || *whole == '-' || (fraction && unit != NS_PER_SECOND) ||
        (!text_to_int64(whole, &count) && (*whole || !fraction || !*fraction)))
        return false;
    __int128_t term_ns = (__int128_t)count * unit;
    for (; fraction && isdigit((unsigned char)*fraction); fraction++) {
        unit /= 10;
        term_ns += (__int128_t)unit * (*fraction - '0');
    }
    return (!fraction || !*fraction) &&
           !__builtin_add_overflow(*total_ns, sign * term_ns, total_ns);
}

static bool read_interval(const char *text, int64_t *ret_ms)
{
    CLEANUP(freep) char *copy = xstrdup(text);
    char *rest = NULL;
    char *word = strtok_r(copy, SPACES, &rest);
    __int128_t total_ns = 0;

    if (word && strcasecmp(word, "interval") == 0)
        word = strtok_r(NULL, SPACES, &rest);
    do {
        const char *unit = word ? strtok_r(NULL, SPACES, &rest) : NULL;
        if (!unit || !add_term(word, unit_ns(unit), &total_ns))
            return false;
    } while ((word = strtok_r(NULL, SPACES, &rest)));
    if (total_ns < 0)
        return false;
    *ret_ms = (int64_t)MIN(total_ns / NS_PER_MS, DURATION_MS_MAX);
    return true;
}

int property_duration_ms(const json_t *properties, const char *key, int64_t fallback_ms,
                         int64_t *ret_ms, struct error *err)
{
    const json_t *value = json_object_get(properties, key);
    const char *text = json_string_value(value);

    if (!value || json_is_null(value))
        *ret_ms = fallback_ms;
    else if (!text || !read_interval(text, ret_ms))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "the table's property '%s' must be " LIKE_AN_INTERVAL ", not '%.100s'",
                         key, text ? text : "a value that is no string");
    return 0;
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
    if (feature_by_name(feature) == FEATURE_CATALOG_MANAGED)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "no property adds the feature 'catalogManaged'; create a managed table "
                         "through the Unity Catalog API");
    if (feature && !is_among(value, (const char *[]){"supported", "enabled"}, 2))
        return refuse(key, value, "'supported'", err);
    if (is_flag(key) && !usual_spelling(key, value))
        return refuse(key, value, "true or false", err);
    if (is_among(key, intervals, ARRAY_LEN(intervals)) && !read_interval(value, &number))
        return refuse(key, value, LIKE_AN_INTERVAL, err);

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
