/* Before a storage counts as owned: list its mirror, read the files that the database does not
 * cover, and merge them in one transaction. After a normal restart there are none. If a record was
 * newer, the storage stays closed until the loop has it too, and until all work that was admitted
 * without it has ended. */
#include "daemon/catalog/catalog.h"
#include "daemon/maintenance/schedule/restraints.h"
#include "daemon/maintenance/schedule/scheduler.h"
#include "daemon/mirror/internal.h"
#include "lib/location.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/parallel.h"

#define READ_THREADS_MAX 16
/* Noted as a covered file. The mirror never has it, so it counts as incomplete until a rewrite. */
#define ABSENT_FILE "absent"

struct reading {
    const struct storage *storage;
    const char *name;
    json_t *records;
    struct error err; /* no kind if it was read whole */
};

struct survey {
    struct text_list listed;
    struct reading *readings; /* of the files that are not covered */
    size_t count;
    bool incomplete;
};

static void survey_done(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        json_decref(survey->readings[i].records);
    free(survey->readings);
    text_list_done(&survey->listed);
}

static int take_survey(struct mirror *mirror, struct survey *survey, struct error *err)
{
    const struct storage *storage = mirror->storage;
    CLEANUP(text_list_done) struct text_list covered = {0};
    CLEANUP(map_done) struct map unseen = {0};
    int64_t revision = 0;

    if (mirror_files_list(storage, &survey->listed, err) < 0 ||
        state_load_mirror_files(mirror->state, storage->config->url, &covered, err) < 0 ||
        state_mirror_revision(mirror->state, storage->config->url, &revision, err) < 0)
        return -1;
    mirror->revision = MAX(mirror->revision, revision);
    for (size_t i = 0; i < covered.count; i++)
        map_put(&unseen, covered.items[i], covered.items[i]);
    survey->readings = xcalloc(survey->listed.count + 1, sizeof(*survey->readings));
    for (size_t i = 0; i < survey->listed.count; i++)
        if (!map_remove(&unseen, survey->listed.items[i]))
            survey->readings[survey->count++] = (struct reading){
                .storage = storage, .name = survey->listed.items[i], .records = json_array()};
    survey->incomplete = unseen.count > 0 || (covered.count == 0 && revision >= 0);
    return 0;
}

static void read_one(void *readings, size_t index)
{
    struct reading *reading = (struct reading *)readings + index;
    struct error err;

    if (mirror_file_read(reading->storage, reading->name, reading->records, &err) < 0)
        reading->err = err;
}

struct ranked {
    int64_t revision;
    json_t *record;
};

static int compare_revisions(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;

    return (a->revision > b->revision) - (a->revision < b->revision);
}

static json_t *gather_records(struct mirror *mirror, const struct survey *survey)
{
    json_auto_t *all = json_array();
    json_t *sorted = json_array();

    for (size_t i = 0; i < survey->count; i++)
        json_array_extend(all, survey->readings[i].records);
    size_t count = json_array_size(all);
    CLEANUP(freep) struct ranked *ranks = xcalloc(count + 1, sizeof(*ranks));

    for (size_t i = 0; i < count; i++) {
        json_t *record = json_array_get(all, i);
        ranks[i] = (struct ranked){record_view(record).revision, record};
        mirror->revision = MAX(mirror->revision, ranks[i].revision);
    }
    qsort(ranks, count, sizeof(*ranks), compare_revisions);
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, ranks[i].record);
    return sorted;
}

/* A damaged file is never noted as covered, so it is neither deleted nor forgotten. */
static int merge(struct mirror *mirror, struct survey *survey, json_t *winners,
                 struct error *ret_damage, struct error *err)
{
    const struct storage_config *config = mirror->storage->config;
    CLEANUP(text_list_done) struct text_list files = {0};

    run_in_parallel(survey->count, READ_THREADS_MAX, read_one, survey->readings);
    for (size_t i = 0; i < survey->count; i++) {
        const struct reading *reading = &survey->readings[i];

        if (!reading->err.kind) {
            text_list_add(&files, xstrdup(reading->name));
        } else if (reading->err.kind == ERR_MIRROR_DAMAGED) {
            error_format(ret_damage, ERR_MIRROR_DAMAGED,
                         "%.700s. It may hold a pin, so maintenance deletes nothing in this "
                         "storage. Mend or remove the file, then run: deltactl takeover %s",
                         reading->err.message, config->name);
            log_error("%s", ret_damage->message);
            survey->incomplete = true;
        } else {
            *err = reading->err;
            return -1;
        }
    }
    if (survey->incomplete)
        text_list_add(&files, xstrdup(ABSENT_FILE));
    json_auto_t *records = gather_records(mirror, survey);
    const struct mirror_update update = {
        .storage = config->url, .records = records, .files = &files};

    return state_update_mirror(mirror->state, &update, winners, err);
}

static int reconcile(struct mirror *mirror, struct error *err)
{
    CLEANUP(survey_done) struct survey survey = {0};
    json_auto_t *winners = json_array();
    struct error damage = {0};

    if (take_survey(mirror, &survey, err) < 0)
        return -1;
    mirror->storage->recovering = survey.count > 0;
    if ((survey.count > 0 || survey.incomplete) &&
        merge(mirror, &survey, winners, &damage, err) < 0) {
        mirror->storage->recovering = false;
        return -1;
    }
    mirror->incomplete = survey.incomplete;
    mirror->files = survey.listed.count;
    mirror_note_needs(mirror);

    pthread_mutex_lock(&mirror->lock);
    bool has_news = json_array_size(winners) > 0 || (damage.kind && !mirror->damage.kind);
    mirror->damage = damage;
    if (has_news)
        mirror->recovered = TAKE(winners);
    mirror->storage->recovering = has_news;
    pthread_mutex_unlock(&mirror->lock);
    return has_news ? 1 : 0;
}

int mirror_catch_up(void *context, struct error *err)
{
    struct mirror *mirror = context;

    if (mirror->storage->recovering)
        return 1;
    pthread_mutex_lock(&mirror->writing);
    int result = reconcile(mirror, err);
    pthread_mutex_unlock(&mirror->writing);
    if (result == 0)
        mirror->storage->reconciled = true;
    return result < 0 ? error_wrap(err, "reading the catalog mirror") : result;
}

static bool is_anything_in_the_way(const struct mirror *mirror, const json_t *records)
{
    const struct services *services = mirror->mirrors->services;
    const struct restraints *restraints = scheduler_restraints(services->scheduler);

    if (lane_pending(mirror->storage->commit_lane) > 0 ||
        lane_pending(mirror->storage->cold_commit_lane) > 0)
        return true;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const struct record record = record_view(json_array_get(records, i));

        if (record.is_table || record.is_namespace
                ? catalog_is_changing(services->catalog, &record)
                : restraints_is_changing(restraints, &record.restraint))
            return true;
    }
    return false;
}

/* In the order in which the database took them, so that both give a contested name alike. */
static void apply(const struct services *services, const json_t *records)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        const struct record record = record_view(json_array_get(records, i));

        if (record.is_table)
            catalog_forget(services->catalog, record.location);
        else if (!record.is_namespace)
            restraints_recover(scheduler_restraints(services->scheduler), &record.restraint,
                               record.removed);
    }
    for (size_t i = 0; i < json_array_size(records); i++)
        catalog_recover(services->catalog, json_array_get(records, i));
}

static bool writes_in(void *storage, const struct job *job)
{
    return !(job->type->traits & TASK_READ_ONLY) &&
           location_contains(((struct storage *)storage)->config->url, job->location);
}

void mirror_apply_recovered(struct mirror *mirror)
{
    const struct services *services = mirror->mirrors->services;

    pthread_mutex_lock(&mirror->lock);
    json_t *records = mirror->recovered;
    pthread_mutex_unlock(&mirror->lock);
    if (!records || is_anything_in_the_way(mirror, records))
        return;

    /* A job knows the pins of the moment when it started. */
    jobs_interrupt(services->jobs, writes_in, NULL, mirror->storage);
    apply(services, records);
    log_info("took %zu records from the catalog mirror of storage %s", json_array_size(records),
             mirror->storage->config->name);
    pthread_mutex_lock(&mirror->lock);
    json_decref(TAKE(mirror->recovered));
    pthread_mutex_unlock(&mirror->lock);
    mirror->storage->recovering = false;
}
