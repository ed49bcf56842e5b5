#include "daemon/metrics/metrics.h"

#include "daemon/errors.h"
#include "lib/clock.h"

struct metrics *metrics_new(void)
{
    struct metrics *metrics = xcalloc(1, sizeof(*metrics));
    int64_t now_ms = clock_wall_ms();

    series_init(&metrics->quarter_hour, 15 * MS_PER_MINUTE, 5 * MS_PER_SECOND, now_ms);
    series_init(&metrics->day, MS_PER_DAY, 5 * MS_PER_MINUTE, now_ms);
    return metrics;
}

static void free_with_values(struct map *map)
{
    size_t cursor = 0;

    for (void *value; (value = map_next(map, &cursor));)
        free(value);
    map_done(map);
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    series_done(&metrics->quarter_hour);
    series_done(&metrics->day);
    free_with_values(&metrics->bypasses);
    free_with_values(&metrics->jobs);
    free(metrics);
}

void metrics_note_commit(struct metrics *metrics, enum commit_front front, uint64_t duration_us,
                         const struct error *err)
{
    struct front_tally *tally = &metrics->fronts[front];
    int64_t now_ms = clock_wall_ms();
    struct series_step *fine = series_step_at(&metrics->quarter_hour, now_ms);
    struct series_step *coarse = series_step_at(&metrics->day, now_ms);

    if (!err) {
        latencies_add(&tally->commits, duration_us);
        latencies_add(&fine->commits, duration_us);
        latencies_add(&coarse->commits, duration_us);
    } else if (err->kind->status == ERR_VERSION_EXISTS->status) {
        tally->conflicts++;
        fine->conflicts++;
        coarse->conflicts++;
    } else if (err->kind->status < ERR_INTERNAL->status || err->kind == ERR_TABLE_FROZEN) {
        tally->refusals++;
    } else {
        tally->failures++;
    }
}

bool bypass_is_recent(const struct bypass *bypass)
{
    return clock_steady_ms() - bypass->noticed_ms < BYPASS_RECENT_MS;
}

static void prune_bypasses(struct metrics *metrics)
{
    struct map kept = {0};
    size_t cursor = 0;

    for (struct bypass *bypass; (bypass = map_next(&metrics->bypasses, &cursor));) {
        if (bypass_is_recent(bypass))
            map_put(&kept, bypass->location, bypass);
        else
            free(bypass);
    }
    map_done(&metrics->bypasses);
    metrics->bypasses = kept;
    metrics->bypasses_pruned_ms = clock_steady_ms();
}

void metrics_note_bypass(struct metrics *metrics, const char *location, int64_t version)
{
    size_t location_bytes = strlen(location) + 1;
    struct bypass *bypass = xmalloc(sizeof(*bypass) + location_bytes);

    bypass->version = version;
    bypass->noticed_ms = clock_steady_ms();
    memcpy(bypass->location, location, location_bytes);
    if (bypass->noticed_ms - metrics->bypasses_pruned_ms >= BYPASS_RECENT_MS)
        prune_bypasses(metrics);
    free(map_put(&metrics->bypasses, location, bypass));
}

void metrics_note_job(struct metrics *metrics, const struct job *job)
{
    struct job_tally *tally = map_get(&metrics->jobs, job->type->name);

    if (!tally) {
        tally = xcalloc(1, sizeof(*tally));
        map_put(&metrics->jobs, job->type->name, tally);
    }
    tally->ended[job->state]++;
}
