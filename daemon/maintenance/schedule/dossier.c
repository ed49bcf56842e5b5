#include "daemon/maintenance/schedule/dossier.h"

#include <string.h>

#include "proto/properties.h"

static int64_t duration_of(const json_t *properties, const char *key, int64_t fallback_ms)
{
    int64_t duration_ms = 0;
    struct error ignored;

    if (property_duration_ms(properties, key, fallback_ms, &duration_ms, &ignored) < 0)
        return UNREADABLE_MS;
    return duration_ms;
}

struct table_terms table_terms_of(const json_t *properties)
{
    int64_t commits = property_number(properties, PROPERTY_CHECKPOINT_INTERVAL, 0);
    int64_t files_ms = duration_of(properties, PROPERTY_FILE_RETENTION, FILE_RETENTION_MS_DEFAULT);

    return (struct table_terms){
        .checkpoint_commits = MAX(commits, 0),
        .file_retention_ms =
            files_ms == UNREADABLE_MS ? UNREADABLE_MS : MAX(files_ms, FILE_RETENTION_MS_DEFAULT),
        .log_retention_ms =
            duration_of(properties, PROPERTY_LOG_RETENTION, LOG_RETENTION_MS_DEFAULT),
        .keeps_log = property_is(properties, PROPERTY_LOG_CLEANUP, "false"),
    };
}

/* A log may give any size. */
static int64_t add_bytes(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static void drop_buckets(struct removals *removals, size_t first, size_t count)
{
    struct removal_bucket *at = &removals->buckets[first];

    removals->count -= count;
    memmove(at, at + count, (removals->count - first) * sizeof(*at));
}

/* The first bucket is left alone, or a steady stream of removals would keep it from expiring. */
static void merge_narrowest(struct removals *removals)
{
    struct removal_bucket *buckets = removals->buckets;
    size_t best = 1;

    for (size_t i = 2; i + 1 < removals->count; i++)
        if (buckets[i + 1].latest_ms - buckets[i - 1].latest_ms <
            buckets[best + 1].latest_ms - buckets[best - 1].latest_ms)
            best = i;
    buckets[best + 1].bytes = add_bytes(buckets[best + 1].bytes, buckets[best].bytes);
    drop_buckets(removals, best, 1);
}

void removals_add(struct removals *removals, int64_t at_ms, int64_t bytes)
{
    if (bytes <= 0)
        return;
    for (size_t i = 0; i < removals->count; i++) {
        if (removals->buckets[i].latest_ms >= at_ms) {
            removals->buckets[i].bytes = add_bytes(removals->buckets[i].bytes, bytes);
            return;
        }
    }
    if (removals->count == REMOVAL_BUCKETS_MAX)
        merge_narrowest(removals);
    removals->buckets[removals->count++] = (struct removal_bucket){at_ms, bytes};
}

void removals_forget(struct removals *removals, int64_t until_ms)
{
    size_t count = 0;

    while (count < removals->count && removals->buckets[count].latest_ms <= until_ms)
        count++;
    drop_buckets(removals, 0, count);
}

int64_t removals_sum(const struct removals *removals, int64_t until_ms)
{
    int64_t bytes = 0;

    for (size_t i = 0; i < removals->count && removals->buckets[i].latest_ms <= until_ms; i++)
        bytes = add_bytes(bytes, removals->buckets[i].bytes);
    return bytes;
}

void dossier_init(struct dossier *dossier)
{
    *dossier = (struct dossier){
        .facts = {.version = NO_VERSION, .checkpoint = NO_VERSION, .cut_version = NO_VERSION}};
}

void dossier_done(struct dossier *dossier)
{
    for (size_t step = 0; step < STEP_COUNT; step++)
        free(dossier->runs[step].failure);
}

/* The keys are stored. */
static const struct {
    const char *key;
    size_t offset;
} numbers[] = {
    {"opened", offsetof(struct dossier, opened_ms)},
    {"version", offsetof(struct dossier, facts.version)},
    {"version_size", offsetof(struct dossier, facts.version_size)},
    {"version_time", offsetof(struct dossier, facts.version_ms)},
    {"checkpoint", offsetof(struct dossier, facts.checkpoint)},
    {"changed", offsetof(struct dossier, facts.changed_ms)},
    {"cut_version", offsetof(struct dossier, facts.cut_version)},
    {"cut_time", offsetof(struct dossier, facts.cut_ms)},
    {"checkpoint_commits", offsetof(struct dossier, facts.terms.checkpoint_commits)},
    {"file_retention", offsetof(struct dossier, facts.terms.file_retention_ms)},
    {"log_retention", offsetof(struct dossier, facts.terms.log_retention_ms)},
    {"keeps_log", offsetof(struct dossier, facts.terms.keeps_log)},
    {"vacuumed_until", offsetof(struct dossier, vacuumed_until_ms)},
    {"swept", offsetof(struct dossier, swept_ms)},
    {"swept_until", offsetof(struct dossier, swept_until_ms)},
    {"swept_pins", offsetof(struct dossier, swept_pins)},
};

char *dossier_format(const struct dossier *dossier)
{
    json_t *removals = json_array();
    json_t *runs = json_array();
    json_auto_t *record = json_pack("{so so}", "removals", removals, "runs", runs);
    struct buf text = {0};

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        const int64_t *number = (const void *)((const char *)dossier + numbers[i].offset);
        json_object_set_new(record, numbers[i].key, json_integer(*number));
    }
    for (size_t i = 0; i < dossier->removals.count; i++) {
        const struct removal_bucket *bucket = &dossier->removals.buckets[i];
        json_array_append_new(
            removals, json_pack("[II]", (json_int_t)bucket->latest_ms, (json_int_t)bucket->bytes));
    }
    for (const struct step_run *run = dossier->runs; run < dossier->runs + STEP_COUNT; run++)
        json_array_append_new(runs, json_pack("[IIIIs?]", (json_int_t)run->ended_ms,
                                              (json_int_t)run->took_ms, (json_int_t)run->failures,
                                              (json_int_t)run->failed_ms, run->failure));
    json_append(&text, record);
    return buf_take(&text);
}

static int64_t number_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

void dossier_parse(struct dossier *dossier, const char *record)
{
    json_auto_t *object = json_loads(record, 0, NULL);
    const json_t *removals = json_object_get(object, "removals");

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        const json_t *value = json_object_get(object, numbers[i].key);
        if (json_is_integer(value))
            *(int64_t *)((char *)dossier + numbers[i].offset) = json_integer_value(value);
    }
    for (size_t i = 0; i < json_array_size(removals); i++) {
        const json_t *bucket = json_array_get(removals, i);
        removals_add(&dossier->removals, number_at(bucket, 0), number_at(bucket, 1));
    }
    for (size_t step = 0; step < STEP_COUNT; step++) {
        const json_t *run = json_array_get(json_object_get(object, "runs"), step);
        dossier->runs[step] = (struct step_run){number_at(run, 0), number_at(run, 1),
                                                number_at(run, 2), number_at(run, 3),
                                                xstrdup(json_string_value(json_array_get(run, 4)))};
    }
}
