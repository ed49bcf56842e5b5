/* When tables are surveyed, and what becomes of the findings. */
#include "daemon/maintenance/schedule/internal.h"
#include "daemon/maintenance/schedule/survey.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"
#include "lib/log.h"

#define REST_MS_MIN 1000
/* A table rests for so many times as long as its survey took. */
#define REST_FACTOR 10
#define REST_MS_MAX MS_PER_MINUTE
/* For commits that cannot have made a checkpoint or an export due. */
#define UNHURRIED_MS 10000
#define RETRY_MS_FIRST 5000
#define REFRESH_MS_MAX 10000

bool tracked_is_stale(const struct tracked_table *tracked, const struct table *table)
{
    return tracked->dossier.facts.version != table->version || tracked->recut;
}

int64_t tracked_next_survey_ms(const struct tracked_table *tracked, const struct table *table)
{
    const struct log_facts *facts = &tracked->dossier.facts;
    int64_t rested_ms = tracked->surveyed_ms + tracked->rest_ms;

    if (tracked->survey_failures > 0)
        return rested_ms;
    if (!tracked_is_stale(tracked, table))
        return tracked->routine_ms;
    if (tracked->policy->checkpoint &&
        table->version - MAX(facts->checkpoint, 0) >= checkpoint_threshold(tracked->policy, facts))
        return rested_ms;
    if (tracked->policy->iceberg && tracked->dossier.runs[STEP_ICEBERG].failures == 0)
        return rested_ms;
    return MIN(MAX(rested_ms, tracked->surveyed_ms + UNHURRIED_MS), tracked->routine_ms);
}

struct visit {
    struct tracked_table *tracked;
    enum room room;
    char *table;
    int64_t catalog_version;
    int64_t started_ms; /* by the steady clock */
    struct survey survey;
    int result;
    struct error err;
};

static void take_findings(struct tracked_table *tracked, const struct visit *visit)
{
    const struct survey *survey = &visit->survey;
    struct dossier *dossier = &tracked->dossier;
    int64_t checkpoint = dossier->facts.checkpoint; /* a job may have ended meanwhile */
    CLEANUP(freep) char *before = dossier_format(dossier);

    dossier->facts = survey->facts;
    if (survey->started_over) {
        tally_done(&dossier->removals);
        tally_done(&dossier->small_files);
        dossier->exported_version = NO_VERSION;
    } else {
        dossier->facts.checkpoint = MAX(dossier->facts.checkpoint, checkpoint);
    }
    tally_merge(&dossier->removals, &survey->removals);
    tally_forget(&dossier->removals, dossier->vacuumed_until_ms);
    tally_merge(&dossier->small_files, &survey->small_files);
    tally_forget(&dossier->small_files, dossier->optimized_until_ms);

    CLEANUP(freep) char *after = dossier_format(dossier);
    if (!text_equal(before, after))
        tracked_save(tracked);
    catalog_note_listing(tracked->scheduler->services->catalog, tracked->location,
                         visit->catalog_version, dossier->facts.version);
}

static void finish_visit(struct visit *visit, const struct error *err)
{
    struct tracked_table *tracked = visit->tracked;
    struct scheduler *scheduler = tracked->scheduler;
    int64_t interval_ms = scheduler->services->config->maintenance.survey_interval_ms;
    int64_t rest_ms = (clock_steady_ms() - visit->started_ms) * REST_FACTOR;

    tracked->surveyed_ms = clock_wall_ms();
    tracked->routine_ms = tracked->surveyed_ms + interval_ms;
    free(TAKE(tracked->survey_failure));
    if (err) {
        if (tracked->survey_failures++ == 0 && !scheduler->stopping)
            log_fields(LEVEL_WARNING, json_pack("{ss}", "table", visit->table),
                       "surveying failed: %s", err->message);
        tracked->survey_failure = xstrdup(err->message);
        tracked->rest_ms = backoff_ms(tracked->survey_failures, RETRY_MS_FIRST, interval_ms);
        tracked->recut |= visit->survey.recut;
    } else {
        tracked->survey_failures = 0;
        tracked->rest_ms = MIN(MAX(rest_ms, REST_MS_MIN), REST_MS_MAX);
        if (!tracked->dropped)
            take_findings(tracked, visit);
    }
    tracked->surveying = tracked->answering = false;
    scheduler->taken[visit->room]--;
    tally_done(&visit->survey.removals);
    tally_done(&visit->survey.small_files);
    free(visit->table);
    free(visit);
    tracked_release(tracked);
}

static void described(void *context, const struct job *job, const struct error *err)
{
    struct visit *visit = context;

    if (job)
        visit->survey.facts.terms = table_terms_of(json_object_get(job->result, "properties"));
    finish_visit(visit, err);
}

static void run_survey(void *context)
{
    struct visit *visit = context;

    visit->result = survey_run(&visit->survey, &visit->err);
}

static void surveyed(void *context)
{
    struct visit *visit = context;
    struct scheduler *scheduler = visit->tracked->scheduler;

    if (visit->result == 0 && visit->survey.lacks_terms && scheduler->stopping)
        visit->result = error_set(&visit->err, ERR_UNAVAILABLE, "deltad is stopping");
    if (visit->result < 0 || !visit->survey.lacks_terms) {
        finish_visit(visit, visit->result < 0 ? &visit->err : NULL);
        return;
    }
    json_auto_t *request = json_object();
    const struct job_order order = {.type = &task_properties,
                                    .table = visit->table,
                                    .location = visit->tracked->location,
                                    .request = request};
    jobs_run(scheduler->services->jobs, &order, described, visit);
}

void tracked_survey(struct tracked_table *tracked, const struct table *table, enum room room)
{
    struct scheduler *scheduler = tracked->scheduler;
    struct visit *visit = xmalloc(sizeof(*visit));
    struct storage *storage = NULL;

    *visit = (struct visit){.tracked = tracked,
                            .room = room,
                            .table = xstrdup(table->name),
                            .catalog_version = table->version,
                            .started_ms = clock_steady_ms(),
                            .survey = {.log.table = tracked->location,
                                       .cache = scheduler->services->cache,
                                       .likely_version = table->version,
                                       .facts = tracked->dossier.facts,
                                       .counts_every_file = tracked->policy->zorder_by.count > 0,
                                       .recut = tracked->recut}};
    tracked->surveying = true;
    tracked->answering = tracked->wanted;
    tracked->wanted = tracked->touched = tracked->recut = false;
    scheduler->taken[room]++;
    scheduler->under_way++;
    if (storages_find(scheduler->services->storages, tracked->location, &storage, &visit->err) <
        0) {
        finish_visit(visit, &visit->err);
        return;
    }
    visit->survey.log.store = storage->store;
    lane_run(scheduler->lane, run_survey, surveyed, visit);
}

struct refresh {
    struct text_list locations;
    int64_t deadline_ms; /* by the steady clock */
    void (*done)(void *context);
    void *context;
    LIST_ENTRY(refresh) link;
};

static bool is_over(const struct scheduler *scheduler, const struct refresh *refresh)
{
    if (scheduler->stopping || clock_steady_ms() >= refresh->deadline_ms)
        return true;
    for (size_t i = 0; i < refresh->locations.count; i++) {
        const struct tracked_table *tracked =
            map_get(&scheduler->tracked_tables, refresh->locations.items[i]);
        if (tracked && (tracked->wanted || tracked->answering))
            return false;
    }
    return true;
}

void refreshes_settle(struct scheduler *scheduler)
{
    for (struct refresh *refresh, *next = LIST_FIRST(&scheduler->refreshes); (refresh = next);) {
        next = LIST_NEXT(refresh, link);
        if (!is_over(scheduler, refresh))
            continue;
        LIST_REMOVE(refresh, link);
        refresh->done(refresh->context);
        text_list_done(&refresh->locations);
        free(refresh);
    }
}

void scheduler_refresh(struct scheduler *scheduler, struct text_list *locations, bool all,
                       void (*done)(void *context), void *context)
{
    struct refresh *refresh = xmalloc(sizeof(*refresh));

    *refresh = (struct refresh){.locations = *locations,
                                .deadline_ms = clock_steady_ms() + REFRESH_MS_MAX,
                                .done = done,
                                .context = context};
    *locations = (struct text_list){0};
    for (size_t i = 0; i < refresh->locations.count; i++) {
        const char *location = refresh->locations.items[i];
        struct tracked_table *tracked = map_get(&scheduler->tracked_tables, location);
        const struct table *table = catalog_at(scheduler->services->catalog, location);

        if (tracked &&
            (all || (tracked_is_stale(tracked, table) && tracked->survey_failures == 0))) {
            tracked->wanted = true;
            tracked->touched |= all;
            tracked_wake(tracked);
        }
    }
    LIST_INSERT_HEAD(&scheduler->refreshes, refresh, link);
    refreshes_settle(scheduler);
}
