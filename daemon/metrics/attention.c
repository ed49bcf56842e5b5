#include "daemon/metrics/attention.h"

#include <inttypes.h>

#include "daemon/access.h"
#include "daemon/commit/sequencer.h"
#include "daemon/mirror/mirror.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"

/* Any more of one kind are only counted. */
#define LISTED_PER_KIND_MAX 20
#define CLAIM_OLD_MS 10000
#define FAILURE_RECENT_MS MS_PER_DAY

enum kind {
    KIND_UNREACHABLE,
    KIND_NOT_OWNED,
    KIND_MIRROR_DAMAGED,
    KIND_UNSAFE_BYPASS,
    KIND_PENDING_CLAIM,
    KIND_TAKING_OVER,
    KIND_THROTTLING,
    KIND_BYPASS,
    KIND_JOB_FAILED,
    KIND_FROZEN,
    KIND_COUNT,
};

static const struct {
    const char *name;
    const char *severity;
    const char *plural;
} kinds[KIND_COUNT] = {
    [KIND_UNREACHABLE] = {"storage_unreachable", "critical", "unreachable storages"},
    [KIND_NOT_OWNED] = {"storage_not_owned", "critical", "storages that another daemon owns"},
    [KIND_MIRROR_DAMAGED] = {"mirror_damaged", "critical", "storages with a damaged mirror"},
    [KIND_UNSAFE_BYPASS] = {"unsafe_bypass", "critical",
                            "tables written around deltad without conditional PUT"},
    [KIND_PENDING_CLAIM] = {"pending_claim", "critical", "tables with a pending commit"},
    [KIND_TAKING_OVER] = {"storage_taking_over", "warning", "storages being taken over"},
    [KIND_THROTTLING] = {"store_throttling", "warning", "throttling storages"},
    [KIND_BYPASS] = {"bypass", "warning", "tables written around deltad"},
    [KIND_JOB_FAILED] = {"job_failed", "warning", "failed jobs"},
    [KIND_FROZEN] = {"table_frozen", "warning", "frozen tables"},
};

struct survey {
    const struct services *services;
    const struct principal *principal;
    json_t *listed[KIND_COUNT];
    size_t found[KIND_COUNT];
};

/* Each may be NULL. */
struct subject {
    const char *table;
    const char *job;
    const char *storage;
};

/* Takes `message`. */
static json_t *describe(enum kind kind, struct subject subject, char *message)
{
    utf8_repair(message);
    json_t *item = json_pack("{ss ss ss ss* ss* ss*}", "severity", kinds[kind].severity, "kind",
                             kinds[kind].name, "message", message, "table", subject.table, "job",
                             subject.job, "storage", subject.storage);
    free(message);
    return item;
}

/* Takes `message`. */
static void report(struct survey *survey, enum kind kind, struct subject subject, char *message)
{
    if (survey->found[kind]++ < LISTED_PER_KIND_MAX)
        json_array_append_new(survey->listed[kind], describe(kind, subject, message));
    else
        free(message);
}

static bool may_read(const struct survey *survey, const char *location)
{
    struct error err;

    return authorize(survey->services, survey->principal, VERB_READ, location, &err) == 0;
}

static void survey_storage(struct survey *survey, const struct storage *storage)
{
    const struct subject subject = {.storage = storage->config->name};
    struct owner_status status = owner_status(storage->owner);
    int64_t pause_ms = survey->services->config->maintenance.throttle_pause_ms;
    struct error damage;

    if (status.ownership == OWNERSHIP_UNREACHABLE)
        report(survey, KIND_UNREACHABLE, subject, xstrdup(status.problem.message));
    else if (status.ownership == OWNERSHIP_OTHER_OWNER)
        report(survey, KIND_NOT_OWNED, subject, xstrdup(status.problem.message));
    else if (status.ownership == OWNERSHIP_TAKING_OVER)
        report(survey, KIND_TAKING_OVER, subject, xstrdup(status.problem.message));
    if (mirrors_check_whole(survey->services->mirrors, storage, &damage) < 0)
        report(survey, KIND_MIRROR_DAMAGED, subject, xstrdup(damage.message));
    if (store_throttled_within(storage->store, pause_ms))
        report(survey, KIND_THROTTLING, subject,
               xasprintf("storage %s asks for fewer requests, so scheduled maintenance waits",
                         subject.storage));
}

static void survey_claim(void *context, const char *location, int64_t version, int64_t age_ms)
{
    struct survey *survey = context;
    const struct table *table = catalog_at(survey->services->catalog, location);

    if (age_ms >= CLAIM_OLD_MS && may_read(survey, location))
        report(survey, KIND_PENDING_CLAIM, (struct subject){.table = table ? table->name : NULL},
               xasprintf("version %" PRId64 " of %s has been pending for %" PRId64
                         " s; the table takes no other commit until the store confirms it",
                         version, table ? table->name : location, age_ms / MS_PER_SECOND));
}

bool bypass_needs_attention(const struct services *services, const struct bypass *bypass)
{
    const struct table *table = catalog_at(services->catalog, bypass->location);

    return bypass_is_recent(bypass) &&
           !(table && (table->mode == TABLE_RELEASED || bypass->version <= table->adopted_version));
}

static void survey_bypass(struct survey *survey, const struct bypass *bypass)
{
    const struct services *services = survey->services;
    const struct table *table = catalog_at(services->catalog, bypass->location);
    struct storage *storage = NULL;
    struct error err;

    if (!bypass_needs_attention(services, bypass) || !may_read(survey, bypass->location) ||
        storages_find(services->storages, bypass->location, &storage, &err) < 0)
        return;
    struct owner_status status = owner_status(storage->owner);
    bool unsafe = status.probed && status.condition != CONDITION_HONOURED;
    const struct subject subject = {
        .table = table ? table->name : NULL,
        .storage = may_read(survey, storage->config->url) ? storage->config->name : NULL};
    report(survey, unsafe ? KIND_UNSAFE_BYPASS : KIND_BYPASS, subject,
           xasprintf("version %" PRId64 " of %s was written around deltad%s", bypass->version,
                     table ? table->name : bypass->location,
                     unsafe ? ", and the store has no conditional PUT: commits can be overwritten "
                              "until that writer goes through deltad"
                            : ""));
}

/* A failure is mended by a later success of the same type of job on the table. */
static void survey_jobs(struct survey *survey)
{
    const struct services *services = survey->services;
    int64_t since_ms = clock_wall_ms() - FAILURE_RECENT_MS;
    CLEANUP(map_done) struct map seen = {0};

    for (const struct job *job = jobs_older(services->jobs, NULL); job;
         job = jobs_older(services->jobs, job)) {
        if ((job->state != JOB_FAILED && job->state != JOB_SUCCEEDED) ||
            job->finished_ms < since_ms ||
            (job->state == JOB_SUCCEEDED && json_is_true(json_object_get(job->request, "dry_run"))))
            continue;
        CLEANUP(freep) char *key = xasprintf("%s %s", job->type->name, job->location);
        if (map_put(&seen, key, survey) || job->state != JOB_FAILED)
            continue;
        const struct table *table = catalog_at(services->catalog, job->location);
        if ((table || job->type->traits & TASK_REGISTERS) &&
            may_access_table(survey->principal, VERB_READ,
                             &(struct table){.name = job->table, .location = job->location}))
            report(survey, KIND_JOB_FAILED,
                   (struct subject){.table = table ? job->table : NULL, .job = job->id},
                   xasprintf("%s of %s failed: %s", job->type->name, job->table,
                             job->failure.message));
    }
}

static void survey_tables(struct survey *survey)
{
    const struct catalog *catalog = survey->services->catalog;

    for (const struct table *table = catalog_after(catalog, ""); table;
         table = catalog_after(catalog, table->name))
        if (table->mode == TABLE_FROZEN && may_access_table(survey->principal, VERB_READ, table))
            report(
                survey, KIND_FROZEN, (struct subject){.table = table->name},
                xasprintf("%s is frozen, and takes no commits until it is unfrozen", table->name));
}

json_t *attention_describe(const struct services *services, const struct principal *principal)
{
    struct survey survey = {.services = services, .principal = principal};
    json_t *all = json_array();
    size_t cursor = 0;

    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        survey.listed[kind] = json_array();
    for (size_t i = 0; i < services->storages->count; i++)
        if (may_read(&survey, services->storages->items[i].config->url))
            survey_storage(&survey, &services->storages->items[i]);
    sequencer_visit_claims(services->sequencer, survey_claim, &survey);
    for (const struct bypass *bypass; (bypass = map_next(&services->metrics->bypasses, &cursor));)
        survey_bypass(&survey, bypass);
    survey_jobs(&survey);
    survey_tables(&survey);

    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        json_array_extend(all, survey.listed[kind]);
        json_decref(survey.listed[kind]);
        if (survey.found[kind] > LISTED_PER_KIND_MAX)
            json_array_append_new(all, describe(kind, (struct subject){0},
                                                xasprintf("there are %zu %s in all",
                                                          survey.found[kind], kinds[kind].plural)));
    }
    return all;
}
