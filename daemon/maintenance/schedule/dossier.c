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
static int64_t add_capped(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

void tally_done(struct tally *tally)
{
    free(tally->buckets);
    *tally = (struct tally){0};
}

static void drop_buckets(struct tally *tally, size_t first, size_t count)
{
    struct tally_bucket *at = &tally->buckets[first];

    tally->count -= count;
    memmove(at, at + count, (tally->count - first) * sizeof(*at));
}

/* The first bucket is left alone, or a steady stream would keep it from expiring. */
static void merge_narrowest(struct tally *tally)
{
    struct tally_bucket *buckets = tally->buckets;
    size_t best = 1;

    for (size_t i = 2; i + 1 < tally->count; i++)
        if (buckets[i + 1].latest_ms - buckets[i - 1].latest_ms <
            buckets[best + 1].latest_ms - buckets[best - 1].latest_ms)
            best = i;
    buckets[best + 1].amount = add_capped(buckets[best + 1].amount, buckets[best].amount);
    drop_buckets(tally, best, 1);
}

void tally_add(struct tally *tally, int64_t at_ms, int64_t amount)
{
    if (amount <= 0)
        return;
    for (size_t i = 0; i < tally->count; i++) {
        if (tally->buckets[i].latest_ms >= at_ms) {
            tally->buckets[i].amount = add_capped(tally->buckets[i].amount, amount);
            return;
        }
    }
    if (tally->count == TALLY_BUCKETS_MAX)
        merge_narrowest(tally);
    else
        tally->buckets = xreallocarray(tally->buckets, tally->count + 1, sizeof(*tally->buckets));
    tally->buckets[tally->count++] = (struct tally_bucket){at_ms, amount};
}

void tally_merge(struct tally *tally, const struct tally *other)
{
    for (size_t i = 0; i < other->count; i++)
        tally_add(tally, other->buckets[i].latest_ms, other->buckets[i].amount);
}

void tally_forget(struct tally *tally, int64_t until_ms)
{
    size_t count = 0;

    while (count < tally->count && tally->buckets[count].latest_ms <= until_ms)
        count++;
    if (count == tally->count)
        tally_done(tally);
    else
        drop_buckets(tally, 0, count);
}

int64_t tally_sum(const struct tally *tally, int64_t until_ms)
{
    int64_t amount = 0;

    for (size_t i = 0; i < tally->count && tally->buckets[i].latest_ms <= until_ms; i++)
        amount = add_capped(amount, tally->buckets[i].amount);
    return amount;
}

void dossier_init(struct dossier *dossier)
{
    *dossier = (struct dossier){
        .facts = {.version = NO_VERSION, .checkpoint = NO_VERSION, .cut_version = NO_VERSION},
        .exported_version = NO_VERSION};
}

void dossier_done(struct dossier *dossier)
{
    for (size_t step = 0; step < STEP_COUNT; step++)
        free(dossier->runs[step].failure);
    tally_done(&dossier->removals);
    tally_done(&dossier->small_files);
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
    {"edited", offsetof(struct dossier, facts.edited_ms)},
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
    {"optimized_until", offsetof(struct dossier, optimized_until_ms)},
    {"optimized", offsetof(struct dossier, optimized_ms)},
    {"futile_optimizes", offsetof(struct dossier, futile_optimizes)},
    {"exported_version", offsetof(struct dossier, exported_version)},
};

static json_t *tally_format(const struct tally *tally)
{
    json_t *buckets = json_array();

    for (const struct tally_bucket *at = tally->buckets; at < tally->buckets + tally->count; at++)
        json_array_append_new(buckets,
                              json_pack("[II]", (json_int_t)at->latest_ms, (json_int_t)at->amount));
    return buckets;
}

char *dossier_format(const struct dossier *dossier)
{
    json_t *runs = json_array();
    json_auto_t *record =
        json_pack("{so so so}", "removals", tally_format(&dossier->removals), "small_files",
                  tally_format(&dossier->small_files), "runs", runs);
    struct buf text = {0};

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        const int64_t *number = (const void *)((const char *)dossier + numbers[i].offset);
        json_object_set_new(record, numbers[i].key, json_integer(*number));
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

static void tally_parse(struct tally *tally, const json_t *buckets)
{
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *bucket = json_array_get(buckets, i);
        tally_add(tally, number_at(bucket, 0), number_at(bucket, 1));
    }
}

void dossier_parse(struct dossier *dossier, const char *record)
{
    json_auto_t *object = json_loads(record, 0, NULL);

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        const json_t *value = json_object_get(object, numbers[i].key);
        if (json_is_integer(value))
            *(int64_t *)((char *)dossier + numbers[i].offset) = json_integer_value(value);
    }
    tally_parse(&dossier->removals, json_object_get(object, "removals"));
    tally_parse(&dossier->small_files, json_object_get(object, "small_files"));
    for (size_t step = 0; step < STEP_COUNT; step++) {
        const json_t *run = json_array_get(json_object_get(object, "runs"), step);
        dossier->runs[step] = (struct step_run){number_at(run, 0), number_at(run, 1),
                                                number_at(run, 2), number_at(run, 3),
                                                xstrdup(json_string_value(json_array_get(run, 4)))};
    }
}
