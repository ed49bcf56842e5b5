#include "daemon/metrics/series.h"

#include "lib/clock.h"

void series_init(struct series *series, int64_t range_ms, int64_t step_ms, int64_t now_ms)
{
    size_t count = (size_t)(range_ms / step_ms);

    *series = (struct series){step_ms, now_ms, count, xcalloc(count, sizeof(*series->steps))};
}

void series_done(struct series *series)
{
    free(series->steps);
}

struct series_step *series_step_at(struct series *series, int64_t now_ms)
{
    int64_t number = now_ms / series->step_ms;
    struct series_step *step = &series->steps[(size_t)number % series->count];

    if (step->number != number)
        *step = (struct series_step){.number = number};
    return step;
}

static json_t *describe_quantile(const struct latencies *latencies, double share)
{
    if (latencies->count == 0)
        return json_null();
    return json_real((double)latencies_quantile_us(latencies, share) / US_PER_MS);
}

json_t *series_describe(const struct series *series, int64_t now_ms)
{
    static const struct series_step idle;
    int64_t last = now_ms / series->step_ms;
    /* The clock may have been set back. */
    int64_t first = MIN(series->began_ms / series->step_ms, last);
    json_t *points = json_array();

    for (int64_t number = MAX(first, last - (int64_t)series->count + 1); number <= last; number++) {
        const struct series_step *step = &series->steps[(size_t)number % series->count];
        if (step->number != number)
            step = &idle;
        json_array_append_new(
            points,
            json_pack("{sI sI sI so so}", "at", (json_int_t)number * series->step_ms, "commits",
                      (json_int_t)step->commits.count, "conflicts", (json_int_t)step->conflicts,
                      "latency_p50_ms", describe_quantile(&step->commits, 0.5), "latency_p99_ms",
                      describe_quantile(&step->commits, 0.99)));
    }
    return points;
}
