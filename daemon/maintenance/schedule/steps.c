#include "daemon/maintenance/schedule/steps.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"
#include "proto/properties.h"

#define DELAY_REASON_BYTES_MAX 256
#define THRESHOLD_DOUBLINGS_MAX 6
#define EXPORT_SHARE_PERCENT 20

void need_done(struct need *need)
{
    buf_done(&need->reason);
    json_decref(need->request);
}

void need_delay(struct need *need, const struct outlook *outlook, int64_t at_ms, const char *format,
                ...)
{
    char reason[DELAY_REASON_BYTES_MAX];
    va_list arguments;

    if (at_ms <= MAX(need->at_ms, outlook->now_ms))
        return;
    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    need->at_ms = at_ms;
    buf_printf(&need->reason, "; %s", reason);
}

static bool refuse_unreadable(struct need *need, int64_t duration_ms, const char *property)
{
    if (duration_ms == UNREADABLE_MS)
        buf_printf(&need->reason, "the table's %s is not a duration such as 'interval 7 days'",
                   property);
    return duration_ms == UNREADABLE_MS;
}

int64_t checkpoint_threshold(const struct policy_config *policy, const struct log_facts *facts)
{
    return facts->terms.checkpoint_commits > 0 ? facts->terms.checkpoint_commits
                                               : policy->checkpoint_commits;
}

static void assess_checkpoint(const struct outlook *outlook, struct need *need)
{
    const struct log_facts *facts = &outlook->dossier->facts;
    const struct step_run *last = &outlook->dossier->runs[STEP_CHECKPOINT];
    int64_t commits = MAX(facts->version - MAX(facts->checkpoint, 0), 0);
    int64_t threshold = checkpoint_threshold(outlook->policy, facts);
    unsigned share = outlook->policy->checkpoint_share_percent;

    buf_printf(&need->reason, "%" PRId64 " commit%s ", commits, commits == 1 ? "" : "s");
    if (facts->checkpoint == NO_VERSION)
        buf_puts(&need->reason, "since version 0, with no checkpoint found");
    else
        buf_printf(&need->reason, "since checkpoint %" PRId64, facts->checkpoint);
    buf_printf(&need->reason, "; the threshold is %" PRId64, threshold);
    if (commits < threshold)
        return;
    need->at_ms = outlook->now_ms;
    need_delay(need, outlook, last->ended_ms + last->took_ms * (100 - share) / share,
               "the last took %.1f s, and checkpoints get %u%% of the time",
               (double)last->took_ms / 1000, share);
}

static void learn_checkpoint(struct dossier *dossier, const struct job *job,
                             UNUSED const json_t *pins)
{
    int64_t version = json_integer_value(json_object_get(job->result, "version"));

    dossier->facts.checkpoint = MAX(dossier->facts.checkpoint, version);
}

static int64_t fingerprint(const json_t *pins)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < json_array_size(pins); i++)
        sum = sum * 31 + (uint64_t)json_integer_value(json_array_get(pins, i)) + 1;
    return (int64_t)(sum & INT64_MAX);
}

static void put_bytes(struct buf *out, double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;

    for (; bytes >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
        bytes /= 1000;
    buf_printf(out, "%.3g %s", bytes, units[unit]);
}

static int64_t threshold_reached_ms(const struct outlook *outlook)
{
    const struct tally *removals = &outlook->dossier->removals;

    for (size_t i = 0; i < removals->count; i++) {
        int64_t removed_ms = removals->buckets[i].latest_ms;
        if ((size_t)tally_sum(removals, removed_ms) >= outlook->policy->vacuum_threshold_bytes)
            return removed_ms + outlook->dossier->facts.terms.file_retention_ms;
    }
    return NEVER;
}

/* Says why, too. What a commit leaves behind can go only a retention later, so a sweep that came
 * sooner than that has not dealt with the commit. */
static int64_t next_sweep_ms(const struct outlook *outlook, struct buf *reason)
{
    const struct dossier *dossier = outlook->dossier;
    int64_t changed_ms = dossier->facts.changed_ms;
    int64_t at_ms = (dossier->swept_ms ? dossier->swept_ms : dossier->opened_ms) +
                    outlook->policy->sweep_interval_ms;

    if (dossier->swept_ms == 0) {
        buf_puts(reason, "the table has had no full sweep");
    } else if (changed_ms > dossier->swept_ms) {
        buf_puts(reason, "the table has changed since the last full sweep");
    } else if (dossier->swept_pins != 0 && dossier->swept_pins != fingerprint(outlook->pins)) {
        buf_puts(reason, "the pins have changed since the last full sweep");
    } else if (changed_ms > dossier->swept_until_ms) {
        buf_puts(reason, "the last change had not expired at the last full sweep");
        at_ms = MAX(at_ms, changed_ms + dossier->facts.terms.file_retention_ms);
    } else {
        buf_puts(reason, "nothing has changed since the last full sweep");
        at_ms = NEVER;
    }
    return at_ms;
}

static void assess_vacuum(const struct outlook *outlook, struct need *need)
{
    const struct dossier *dossier = outlook->dossier;
    const struct step_run *last = &dossier->runs[STEP_VACUUM];
    int64_t retention_ms = dossier->facts.terms.file_retention_ms;

    if (refuse_unreadable(need, retention_ms, PROPERTY_FILE_RETENTION))
        return;
    put_bytes(&need->reason, (double)tally_sum(&dossier->removals, outlook->now_ms - retention_ms));
    buf_puts(&need->reason, " of removed files have expired; the threshold is ");
    put_bytes(&need->reason, (double)outlook->policy->vacuum_threshold_bytes);
    buf_puts(&need->reason, "; ");

    int64_t sweep_ms = next_sweep_ms(outlook, &need->reason);
    need->at_ms = MIN(sweep_ms, threshold_reached_ms(outlook));
    need_delay(need, outlook, last->ended_ms + outlook->policy->vacuum_interval_ms,
               "the last VACUUM ended at %s", time_format(last->ended_ms).text);
    /* After a failure, not the way that rests on the log. */
    if (sweep_ms > MAX(need->at_ms, outlook->now_ms) && last->failures == 0)
        need->request = json_pack("{sb}", "lite", true);
}

static void learn_vacuum(struct dossier *dossier, const struct job *job, const json_t *pins)
{
    double hours = json_number_value(json_object_get(job->result, "retention_hours"));
    double retention_ms = hours * MS_PER_HOUR;
    int64_t until_ms = job->started_ms - (int64_t)MIN(retention_ms, (double)job->started_ms);

    dossier->vacuumed_until_ms = MAX(dossier->vacuumed_until_ms, until_ms);
    tally_forget(&dossier->removals, until_ms);
    if (dossier->swept_pins == 0)
        dossier->swept_pins = fingerprint(pins);
    if (json_is_true(json_object_get(job->request, "lite")))
        return;
    dossier->swept_ms = job->started_ms;
    dossier->swept_until_ms = MAX(dossier->swept_until_ms, until_ms);
    dossier->swept_pins = fingerprint(pins);
}

static void assess_cleanup(const struct outlook *outlook, struct need *need)
{
    const struct log_facts *facts = &outlook->dossier->facts;
    const struct step_run *last = &outlook->dossier->runs[STEP_CLEANUP];
    const json_t *oldest_pin = json_array_get(outlook->pins, 0);

    if (refuse_unreadable(need, facts->terms.log_retention_ms, PROPERTY_LOG_RETENTION) ||
        refuse_unreadable(need, facts->terms.file_retention_ms, PROPERTY_FILE_RETENTION))
        return;
    if (facts->terms.keeps_log) {
        buf_puts(&need->reason, "the table's " PROPERTY_LOG_CLEANUP " is false");
    } else if (facts->cut_version == NO_VERSION) {
        buf_puts(&need->reason, "the log has no commit below a checkpoint");
    } else if (oldest_pin && json_integer_value(oldest_pin) < facts->cut_version) {
        buf_printf(&need->reason, "the pin on version %lld needs the log below checkpoint %" PRId64,
                   json_integer_value(oldest_pin), facts->cut_version);
    } else {
        need->at_ms =
            facts->cut_ms + MAX(facts->terms.log_retention_ms, facts->terms.file_retention_ms);
        buf_printf(&need->reason, "the log below checkpoint %" PRId64 " has %s", facts->cut_version,
                   need->at_ms <= outlook->now_ms ? "expired" : "not expired yet");
        need_delay(need, outlook, last->ended_ms + outlook->policy->cleanup_interval_ms,
                   "the last cleanup ended at %s", time_format(last->ended_ms).text);
    }
}

int64_t quiet_from_ms(const struct policy_config *policy, const struct log_facts *facts)
{
    return facts->edited_ms == 0 ? 0 : facts->edited_ms + policy->optimize_quiet_ms;
}

/* The count knows nothing of partitions, so it also grows where no two files can be joined. */
static void assess_optimize(const struct outlook *outlook, struct need *need)
{
    const struct dossier *dossier = outlook->dossier;
    const struct policy_config *policy = outlook->policy;
    const struct text_list *columns = &policy->zorder_by;
    int64_t files = tally_sum(&dossier->small_files, NEVER);
    int64_t threshold = (int64_t)policy->optimize_small_files
                        << MIN(dossier->futile_optimizes, THRESHOLD_DOUBLINGS_MAX);

    buf_printf(&need->reason, "%" PRId64 " new %sfile%s; the threshold is %" PRId64, files,
               columns->count > 0 ? "" : "small ", files == 1 ? "" : "s", threshold);
    if (dossier->futile_optimizes > 0)
        buf_puts(&need->reason, ", raised because the last OPTIMIZE found nothing to do");
    if (files < threshold)
        return;
    need->at_ms = outlook->now_ms;
    need_delay(need, outlook, dossier->optimized_ms + policy->optimize_interval_ms,
               "the last OPTIMIZE ended at %s", time_format(dossier->optimized_ms).text);
    need_delay(need, outlook, quiet_from_ms(policy, &dossier->facts),
               "it waits for quiet after the MERGE, UPDATE or DELETE at %s",
               time_format(dossier->facts.edited_ms).text);
    if (columns->count == 0)
        return;
    json_t *names = json_array();
    for (size_t i = 0; i < columns->count; i++)
        json_array_append_new(names, json_string(columns->items[i]));
    need->request = json_pack("{so}", "zorder_by", names);
}

static void learn_optimize(struct dossier *dossier, const struct job *job,
                           UNUSED const json_t *pins)
{
    if (json_object_get(job->request, "where"))
        return;
    dossier->optimized_ms = job->finished_ms;
    /* What gave way to a user's commit is still to do. */
    if (json_integer_value(json_object_get(job->result, "bins_dropped")) > 0)
        return;
    dossier->optimized_until_ms = job->started_ms;
    tally_forget(&dossier->small_files, job->started_ms);
    if (json_integer_value(json_object_get(job->result, "files_removed")) > 0)
        dossier->futile_optimizes = 0;
    else if (job->scheduled)
        dossier->futile_optimizes++;
}

static void assess_iceberg(const struct outlook *outlook, struct need *need)
{
    const struct dossier *dossier = outlook->dossier;
    const struct step_run *last = &dossier->runs[STEP_ICEBERG];
    bool is_behind = dossier->exported_version < dossier->facts.version;

    buf_printf(&need->reason, "version %" PRId64 " has %s", dossier->facts.version,
               is_behind ? "had no export job" : "been exported");
    if (!is_behind)
        return;
    need->at_ms = outlook->now_ms;
    need_delay(need, outlook,
               last->ended_ms + last->took_ms * (100 - EXPORT_SHARE_PERCENT) / EXPORT_SHARE_PERCENT,
               "the last took %.1f s, and exports get %d%% of the time",
               (double)last->took_ms / 1000, EXPORT_SHARE_PERCENT);
}

static void learn_iceberg(struct dossier *dossier, const struct job *job, UNUSED const json_t *pins)
{
    dossier->exported_version = json_integer_value(json_object_get(job->result, "version"));
}

#define SWITCH(member) offsetof(struct policy_config, member)

const struct step_type step_types[STEP_COUNT] = {
    [STEP_CHECKPOINT] = {"checkpoint", SWITCH(checkpoint), true, assess_checkpoint,
                         learn_checkpoint},
    [STEP_VACUUM] = {"vacuum", SWITCH(vacuum), false, assess_vacuum, learn_vacuum},
    [STEP_CLEANUP] = {"cleanup", SWITCH(cleanup), false, assess_cleanup, NULL},
    [STEP_OPTIMIZE] = {"optimize", SWITCH(optimize), false, assess_optimize, learn_optimize},
    [STEP_ICEBERG] = {"iceberg", SWITCH(iceberg), true, assess_iceberg, learn_iceberg},
};

enum step step_of(const struct job *job)
{
    enum step step = 0;

    if (job_is_direct(job))
        return STEP_COUNT;
    if (job->type == &task_spark_optimize)
        return STEP_OPTIMIZE;
    while (step < STEP_COUNT && !text_equal(step_types[step].name, job->type->name))
        step++;
    return step;
}

bool step_is_enabled(enum step step, const struct policy_config *policy)
{
    return *(const bool *)((const char *)policy + step_types[step].switch_offset);
}

bool step_is_shown(enum step step, const struct policy_config *policy)
{
    return step_is_enabled(step, policy) || step_is_enabled(step, &default_policy);
}
