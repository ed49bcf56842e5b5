#include "daemon/maintenance/schedule/dossier.h"

#include <string.h>

#include "proto/properties.h"
#include "proto/scan.h"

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

static void parse_run(struct step_run *run, struct span stored)
{
    int64_t *const run_numbers[] = {&run->ended_ms, &run->took_ms, &run->failures, &run->failed_ms};
    struct span fields[ARRAY_LEN(run_numbers) + 1];
    const struct span *failure = &fields[ARRAY_LEN(run_numbers)];
    CLEANUP(buf_done) struct buf scratch = {0};

    value_elements(stored, fields, ARRAY_LEN(fields));
    for (size_t i = 0; i < ARRAY_LEN(run_numbers); i++)
        value_to_int64(fields[i], run_numbers[i]);
    if (value_is_string(*failure)) {
        struct span text = value_text(*failure, &scratch);

        free(run->failure);
        run->failure = xmemdup(text.data, text.length);
    }
}

static void parse_member(struct dossier *dossier, struct span key, struct span value)
{
    if (span_equal(key, span_of("removals"))) {
        tally_parse(&dossier->removals, value);
    } else if (span_equal(key, span_of("small_files"))) {
        tally_parse(&dossier->small_files, value);
    } else if (span_equal(key, span_of("runs"))) {
        struct span runs[STEP_COUNT];

        value_elements(value, runs, STEP_COUNT);
        for (size_t step = 0; step < STEP_COUNT; step++)
            parse_run(&dossier->runs[step], runs[step]);
    } else {
        size_t i = 0;

        while (i < ARRAY_LEN(numbers) && !span_equal(key, span_of(numbers[i].key)))
            i++;
        if (i < ARRAY_LEN(numbers))
            value_to_int64(value, (int64_t *)((char *)dossier + numbers[i].offset));
    }
}

/* Every table's is read before the daemon is ready, where jansson would double the wait. */
void dossier_parse(struct dossier *dossier, const char *record)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct scan scan = scan_start(span_of(record));
    struct span key;
    struct span value;

    scan_object(&scan);
    while (scan_key(&scan, &key) && scan_value(&scan, &value))
        parse_member(dossier, value_text(key, &scratch), value);
    if (!scan_finish(&scan)) {
        dossier_done(dossier);
        dossier_init(dossier);
    }
}
