#include "daemon/metrics/prometheus.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "daemon/catalog/catalog.h"
#include "daemon/commit/sequencer.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "daemon/metrics/attention.h"
#include "daemon/metrics/webhook.h"
#include "daemon/mirror/mirror.h"
#include "daemon/service/reloader.h"
#include "daemon/storage/storage.h"
#include "lib/location.h"

/* Label values are our own words and the names of storages, none of which needs escaping. */
struct page {
    const struct services *services;
    struct buf *out;
    const char *name; /* of the family being written */
};

static void family(struct page *page, const char *name, const char *type, const char *help)
{
    page->name = name;
    buf_printf(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void sample(struct page *page, const char *label, const char *text, uint64_t value)
{
    buf_printf(page->out, "%s{%s=\"%s\"} %" PRIu64 "\n", page->name, label, text, value);
}

static void single(struct page *page, const char *name, const char *type, const char *help,
                   double value)
{
    family(page, name, type, help);
    buf_printf(page->out, "%s %.15g\n", name, value);
}

/* 1, 2.5 and 5 of each decade, from 1 ms to 25 s. */
static bool is_exposed(size_t bucket)
{
    size_t place = bucket % LATENCY_BUCKETS_PER_DECADE;
    uint64_t bound_us = latency_bound_us(bucket);

    return (place == 0 || place == 4 || place == 7) && bound_us >= US_PER_MS &&
           bound_us <= ANSWER_MS_MAX * (uint64_t)US_PER_MS;
}

static void write_histogram(struct page *page, const char *front, const struct latencies *latencies)
{
    uint64_t within = 0;

    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        within += latencies->buckets[bucket];
        if (is_exposed(bucket))
            buf_printf(page->out, "%s_bucket{front=\"%s\",le=\"%g\"} %" PRIu64 "\n", page->name,
                       front, (double)latency_bound_us(bucket) / US_PER_SECOND, within);
    }
    buf_printf(page->out, "%s_bucket{front=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", page->name, front,
               within);
    buf_printf(page->out, "%s_sum{front=\"%s\"} %.6f\n", page->name, front,
               (double)latencies->sum_us / US_PER_SECOND);
    buf_printf(page->out, "%s_count{front=\"%s\"} %" PRIu64 "\n", page->name, front, within);
}

static void write_fronts(struct page *page)
{
    const struct front_tally *tallies = page->services->metrics->fronts;

    family(page, "deltad_commits_total", "counter", "Commit requests that were acknowledged.");
    for (enum commit_front front = 0; front < FRONT_COUNT; front++)
        sample(page, "front", commit_front_name(front), tallies[front].commits.count);
    family(page, "deltad_commit_conflicts_total", "counter", "Commit requests that conflicted.");
    for (enum commit_front front = 0; front < FRONT_COUNT; front++)
        sample(page, "front", commit_front_name(front), tallies[front].conflicts);
    family(page, "deltad_commit_refusals_total", "counter",
           "Commit requests that were invalid, not allowed, or for a frozen table.");
    for (enum commit_front front = 0; front < FRONT_COUNT; front++)
        sample(page, "front", commit_front_name(front), tallies[front].refusals);
    family(page, "deltad_commit_failures_total", "counter",
           "Commit requests that failed through a fault of deltad or of a store.");
    for (enum commit_front front = 0; front < FRONT_COUNT; front++)
        sample(page, "front", commit_front_name(front), tallies[front].failures);
    family(page, "deltad_commit_duration_seconds", "histogram",
           "Time from a commit's last byte to its acknowledgement.");
    for (enum commit_front front = 0; front < FRONT_COUNT; front++)
        write_histogram(page, commit_front_name(front), &tallies[front].commits);
}

static void keep_oldest(void *context, UNUSED const char *table, UNUSED int64_t version,
                        int64_t age_ms)
{
    int64_t *oldest_ms = context;

    *oldest_ms = MAX(*oldest_ms, age_ms);
}

static void write_sequencer(struct page *page)
{
    const struct sequencer_stats *stats = sequencer_stats(page->services->sequencer);
    int64_t oldest_ms = 0;

    sequencer_visit_claims(page->services->sequencer, keep_oldest, &oldest_ms);
    single(page, "deltad_versions_total", "counter",
           "Versions published. One may hold several commit requests.", (double)stats->versions);
    single(page, "deltad_bypassed_versions_total", "counter",
           "Versions found to have been written around deltad.", (double)stats->bypassed);
    single(page, "deltad_commits_queued", "gauge", "Commit requests that wait for their turn.",
           (double)stats->queued);
    single(page, "deltad_claims_pending", "gauge", "Versions that a store has yet to confirm.",
           (double)stats->pending_claims);
    single(page, "deltad_oldest_claim_age_seconds", "gauge",
           "How long the oldest of the pending claims has been pending.",
           (double)oldest_ms / MS_PER_SECOND);
}

static uint64_t count_bypassed_tables(const struct services *services,
                                      const struct storage *storage)
{
    uint64_t count = 0;
    size_t cursor = 0;

    for (const struct bypass *bypass; (bypass = map_next(&services->metrics->bypasses, &cursor));)
        count += location_contains(storage->config->url, bypass->location) &&
                 bypass_needs_attention(services, bypass);
    return count;
}

static void write_storages(struct page *page)
{
    const struct storage *first = page->services->storages->items;
    const struct storage *end = first + page->services->storages->count;

    family(page, "deltad_store_requests_total", "counter",
           "Requests to a store by the daemon, its gateway and its workers, retries included.");
    for (const struct storage *at = first; at < end; at++)
        sample(page, "storage", at->config->name, at->store->requests);
    family(page, "deltad_store_errors_total", "counter",
           "Requests that a store failed, throttled, refused or left unanswered.");
    for (const struct storage *at = first; at < end; at++)
        sample(page, "storage", at->config->name, at->store->errors);
    family(page, "deltad_store_throttling", "gauge",
           "1 if the store has asked for fewer requests within throttle_pause.");
    for (const struct storage *at = first; at < end; at++)
        sample(page, "storage", at->config->name,
               store_throttled_within(at->store,
                                      page->services->config->maintenance.throttle_pause_ms));
    family(page, "deltad_storage_mirror_damaged", "gauge",
           "1 while a file of the catalog's mirror cannot be read.");
    for (const struct storage *at = first; at < end; at++)
        sample(page, "storage", at->config->name,
               mirrors_check_whole(page->services->mirrors, at, &(struct error){0}) < 0);
    family(page, "deltad_storage_bypassed_tables", "gauge",
           "Tables found in the last hour to have been written around deltad.");
    for (const struct storage *at = first; at < end; at++)
        sample(page, "storage", at->config->name, count_bypassed_tables(page->services, at));

    family(page, "deltad_storage_conditional_put", "gauge",
           "1 if the store honours conditional PUT. Absent until it has been probed.");
    for (const struct storage *at = first; at < end; at++) {
        struct owner_status status = owner_status(at->owner);
        if (status.probed)
            sample(page, "storage", at->config->name, status.condition == CONDITION_HONOURED);
    }
    family(page, "deltad_storage_state", "gauge", "1 for the state that the storage is in.");
    for (const struct storage *at = first; at < end; at++) {
        enum ownership now = owner_status(at->owner).ownership;
        for (enum ownership state = 0; state <= OWNERSHIP_TAKING_OVER; state++)
            buf_printf(page->out, "%s{storage=\"%s\",state=\"%s\"} %d\n", page->name,
                       at->config->name, ownership_name(state), state == now);
    }
}

static void write_tables(struct page *page)
{
    const struct catalog *catalog = page->services->catalog;
    uint64_t counts[TABLE_RELEASED + 1] = {0};

    for (const struct table *table = catalog_after(catalog, ""); table;
         table = catalog_after(catalog, table->name))
        counts[table->mode]++;
    family(page, "deltad_tables", "gauge", "Registered tables.");
    sample(page, "mode", "active", counts[TABLE_ACTIVE]);
    sample(page, "mode", "frozen", counts[TABLE_FROZEN]);
    sample(page, "mode", "released", counts[TABLE_RELEASED]);
}

static void write_cache(struct page *page)
{
    struct cache_stats stats = cache_stats(page->services->cache);

    single(page, "deltad_cache_bytes", "gauge", "Memory that cached snapshots take.",
           (double)stats.bytes);
    single(page, "deltad_cache_budget_bytes", "gauge", "Memory that cached snapshots may take.",
           (double)stats.budget_bytes);
    single(page, "deltad_cache_snapshots", "gauge", "Cached snapshots.", (double)stats.entries);
    single(page, "deltad_cache_hits_total", "counter", "Loads that began from a cached snapshot.",
           (double)stats.hits);
    single(page, "deltad_cache_misses_total", "counter", "Loads that had to replay a log.",
           (double)stats.misses);
    single(page, "deltad_cache_evictions_total", "counter",
           "Snapshots dropped to keep within the budget.", (double)stats.evictions);
}

static void write_jobs(struct page *page)
{
    const struct services *services = page->services;
    const struct task_type *type;
    uint64_t counts[JOB_CANCELLED + 1] = {0};

    for (const struct job *job = jobs_older(services->jobs, NULL); job;
         job = jobs_older(services->jobs, job))
        counts[job->state]++;
    family(page, "deltad_jobs", "gauge", "Jobs that have not ended.");
    for (enum job_state state = JOB_QUEUED; state <= JOB_RUNNING; state++)
        sample(page, "state", job_state_name(state), counts[state]);

    /* A counter that first appears as 1 shows no increase, so every type has its zeros. */
    family(page, "deltad_jobs_ended_total", "counter", "Jobs that have ended for good.");
    for (size_t i = 0; (type = task_type_at(i)); i++) {
        const struct job_tally *tally = map_get(&services->metrics->jobs, type->name);
        for (enum job_state state = JOB_SUCCEEDED; state <= JOB_CANCELLED; state++)
            buf_printf(page->out, "%s{type=\"%s\",state=\"%s\"} %" PRIu64 "\n", page->name,
                       type->name, job_state_name(state), tally ? tally->ended[state] : 0);
    }
}

static void write_reload(struct page *page)
{
    single(page, "deltad_reload_failed", "gauge",
           "1 if the last reload kept the old configuration.",
           reloader_outcome(page->services->reloader)->failure != NULL);
}

static void write_webhook(struct page *page)
{
    struct webhook_stats stats = webhook_stats(page->services->webhook);

    family(page, "deltad_webhook_notices_total", "counter", "Notices of failed jobs.");
    sample(page, "outcome", "delivered", stats.delivered);
    sample(page, "outcome", "dropped", stats.dropped);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / US_PER_SECOND;
}

static void write_process(struct page *page)
{
    size_t resident_bytes = 0;
    struct rusage usage;

    family(page, "deltad_build_info", "gauge", "1, with the version as a label.");
    sample(page, "version", DELTAD_VERSION, 1);
    single(page, "process_start_time_seconds", "gauge", "When the daemon started.",
           (double)page->services->metrics->day.began_ms / MS_PER_SECOND);
    if (uv_resident_set_memory(&resident_bytes) == 0)
        single(page, "process_resident_memory_bytes", "gauge",
               "Resident memory of the daemon, without its workers.", (double)resident_bytes);
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        single(page, "process_cpu_seconds_total", "counter",
               "CPU time of the daemon, without its workers.",
               seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
}

void prometheus_write(const struct services *services, struct buf *out)
{
    struct page page = {.services = services, .out = out};

    write_fronts(&page);
    write_sequencer(&page);
    write_storages(&page);
    write_tables(&page);
    write_cache(&page);
    write_jobs(&page);
    write_reload(&page);
    write_webhook(&page);
    write_process(&page);
}
