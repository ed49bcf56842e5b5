/* The routes for dashboards and for Prometheus. As in /v1/status, counts of commits are the whole
 * daemon's, for any principal. */
#include "daemon/commit/sequencer.h"
#include "daemon/fronts/rest/routes.h"
#include "daemon/metrics/attention.h"
#include "daemon/metrics/prometheus.h"
#include "lib/clock.h"

int get_metrics(struct front_call *call, UNUSED struct error *err)
{
    prometheus_write(call->services, &call->reply);
    return call_reply_buffer(call, PROMETHEUS_CONTENT_TYPE);
}

static json_t *describe_fronts(const struct metrics *metrics)
{
    json_t *fronts = json_array();

    for (enum commit_front front = 0; front < FRONT_COUNT; front++)
        json_array_append_new(fronts,
                              json_pack("{ss sI sI}", "name", commit_front_name(front), "commits",
                                        (json_int_t)metrics->fronts[front].commits.count,
                                        "conflicts", (json_int_t)metrics->fronts[front].conflicts));
    return fronts;
}

static json_t *describe_totals(const struct front_call *call)
{
    const struct sequencer_stats *stats = sequencer_stats(call->services->sequencer);
    const struct front_tally *tallies = call->services->metrics->fronts;
    json_int_t tables = count_readable_tables(call), commits = 0, conflicts = 0;

    for (enum commit_front front = 0; front < FRONT_COUNT; front++) {
        commits += (json_int_t)tallies[front].commits.count;
        conflicts += (json_int_t)tallies[front].conflicts;
    }
    return json_pack("{sI sI sI sI sI sI}", "tables", tables, "commits", commits, "conflicts",
                     conflicts, "bypassed", (json_int_t)stats->bypassed, "queued",
                     (json_int_t)stats->queued, "pending_claims",
                     (json_int_t)stats->pending_claims);
}

int get_overview(struct front_call *call, struct error *err)
{
    const struct metrics *metrics = call->services->metrics;
    const struct series *series = &metrics->quarter_hour;
    const char *range = call_query(call, "range");
    int64_t now_ms = clock_wall_ms();

    if (range && text_equal(range, "24h"))
        series = &metrics->day;
    else if (range && !text_equal(range, "15m"))
        return error_set(err, ERR_INVALID_ARGUMENT, "'range' must be 15m or 24h, not '%.100s'",
                         range);
    return call_reply(call, 200,
                      json_pack("{sI sI so so so so}", "now", (json_int_t)now_ms, "step_seconds",
                                (json_int_t)series->step_ms / 1000, "series",
                                series_describe(series, now_ms), "totals", describe_totals(call),
                                "fronts", describe_fronts(metrics), "attention",
                                attention_describe(call->services, call->principal)));
}
