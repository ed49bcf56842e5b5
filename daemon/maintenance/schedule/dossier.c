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
