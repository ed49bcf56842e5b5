#include "daemon/maintenance/optimize/wave.h"

#include "daemon/maintenance/optimize/bin_reader.h"
#include "daemon/maintenance/optimize/rewrite.h"
#include "lib/parallel.h"
#include "proto/data/stats.h"

#define WAVE_BINS_MAX 256
/* Unless that would leave threads idle. */
#define WAVE_BYTES_MAX ((int64_t)1 << 30)
#define BIN_MEMORY_BYTES_MIN (128 * MIB)
#define COMMIT_ATTEMPTS_MAX 32
#define TRIAL_STEP_BYTES (4 * MIB)

struct member {
    const struct packed_bin *packed;
    struct input_files inputs;
    struct bin bin;             /* of the inputs */
    struct data_output *output; /* while its files are ours to discard */
    int64_t rows;
    struct error err; /* no kind unless it failed */
    char **faults;    /* after a failure: for each file, why it cannot be read, or NULL */
};

struct wave {
    struct pass *pass;
    struct member *members;
    size_t count;
    unsigned width; /* how many run at once */
    struct allowance allowance;
    _Atomic int64_t *files_done;
    int64_t files_total;
    atomic_bool failed;
};

static void discard(struct member *member)
{
    if (member->output)
        data_output_discard(member->output);
    data_output_free(TAKE(member->output));
}

static void wave_done(struct wave *wave)
{
    for (size_t i = 0; i < wave->count; i++) {
        struct member *member = &wave->members[i];

        discard(member);
        input_files_done(&member->inputs);
        for (size_t j = 0; member->faults && j < member->packed->count; j++)
            free(member->faults[j]);
        free(member->faults);
    }
    free(wave->members);
}

/* The largest bin gets no less than its share of the threads, or the others would wait for it. */
static void share_means(struct wave *wave, double bytes)
{
    const struct task *task = wave->pass->campaign->task;
    size_t memory =
        task->memory_bytes - MIN(snapshot_memory(wave->pass->snapshot), task->memory_bytes / 4 * 3);
    size_t shares = (size_t)(bytes / (double)MAX(wave->members[0].packed->bytes, 1) + 0.5);
    size_t width = MIN(MIN(shares, task->threads), memory / BIN_MEMORY_BYTES_MIN);

    wave->width = (unsigned)MAX(width, 1);
    wave->allowance = (struct allowance){task->threads / wave->width, memory / wave->width};
}

static void gather(struct wave *wave, size_t first)
{
    const struct packing *packing = &wave->pass->packing;
    size_t count_max = MIN(packing->bin_count - first, WAVE_BINS_MAX);
    unsigned threads = wave->pass->campaign->task->threads;
    size_t files = 0;
    double bytes = 0;

    wave->members = xcalloc(count_max, sizeof(*wave->members));
    while (wave->count < count_max && (bytes < WAVE_BYTES_MAX || wave->count < threads)) {
        const struct packed_bin *packed = &packing->bins[first + wave->count];
        struct member *member = &wave->members[wave->count];

        files += packed->count;
        if (files > BIN_FILES_MAX)
            break;
        bytes += (double)packed->bytes;
        member->packed = packed;
        member->inputs = packed_bin_inputs(packed);
        member->bin = (struct bin){json_array_get(packing->partitions, packed->files->partition),
                                   member->inputs.items, member->inputs.count, packed->bytes};
        wave->count++;
    }
    share_means(wave, bytes);
}

static int ignore_rows(UNUSED void *context, UNUSED size_t column,
                       UNUSED const struct parquet_batch *batch, UNUSED struct error *err)
{
    return 0;
}

static int try_reading(const struct wave *wave, const struct rewrite *rewrite,
                       const struct member *member, size_t index, struct error *err)
{
    const struct bin alone = {.files = &member->bin.files[index], .count = 1};
    const struct row_sink sink = {ignore_rows, NULL};
    CLEANUP(bin_reader_freep)
    struct bin_reader *reader = bin_reader_new(rewrite, &alone, NULL, wave->allowance);
    int more = 1;

    while (more > 0)
        more = bin_reader_step(reader, TRIAL_STEP_BYTES, &sink, err);
    return more;
}

/* Finds all of a failed bin's bad files at once, lest each take a pass. If there is none, or the
 * store fails, the bin's error stands. */
static void find_faults(const struct wave *wave, const struct rewrite *rewrite,
                        struct member *member)
{
    struct error err;
    bool found = false;

    member->faults = xcalloc(member->packed->count, sizeof(*member->faults));
    for (size_t i = 0; i < member->packed->count; i++) {
        if (try_reading(wave, rewrite, member, i, &err) == 0)
            continue;
        if (!is_fault_of_file(&err)) {
            member->err = err;
            return;
        }
        member->faults[i] = xstrdup(err.message);
        found = true;
    }
    if (found)
        member->err.kind = NULL;
}

static void rewrite_member(void *context, size_t index)
{
    struct wave *wave = context;
    struct member *member = &wave->members[index];
    const struct pass *pass = wave->pass;
    const struct task *task = pass->campaign->task;
    enum bin_kind kind = member->packed->kind;
    const struct rewrite rewrite = {
        .task = task,
        .snapshot = pass->snapshot,
        .layout = pass->layout,
        .target_bytes = pass->packing.target_bytes,
        .order_columns = pass->clustering.columns,
        .order_count = kind == BIN_CLUSTERED ? pass->clustering.count : 0,
    };
    struct error err;

    if (wave->failed)
        return;
    member->output = data_output_new(task, pass->layout, pass->snapshot, false);
    if (rewrite_bin(&rewrite, &member->bin, wave->allowance, member->output, &member->rows, &err) <
        0) {
        member->err = err;
        discard(member);
        if (is_fault_of_file(&err))
            find_faults(wave, &rewrite, member);
    } else if (kind == BIN_CLUSTERED) {
        clustering_mark(&pass->clustering, data_output_actions(member->output));
    } else if (kind == BIN_IN_PLACE) {
        json_auto_t *original = packed_bin_add(member->packed, 0);

        clustering_inherit(original, data_output_actions(member->output));
    }
    if (member->err.kind)
        wave->failed = true;

    int64_t files = (int64_t)member->packed->count;
    task_progress(task, "rewriting files", atomic_fetch_add(wave->files_done, files) + files,
                  wave->files_total);
}

static int note_faults(const struct wave *wave, struct error *err)
{
    for (size_t i = 0; i < wave->count; i++) {
        const struct member *member = &wave->members[i];

        if (member->err.kind) {
            *err = member->err;
            return -1;
        }
        for (size_t j = 0; member->faults && j < member->packed->count; j++) {
            if (member->faults[j])
                campaign_skip(wave->pass->campaign, &member->packed->files[j].entry,
                              member->faults[j]);
            else
                wave->pass->left_remnant = true;
        }
    }
    return 0;
}

static bool same_rules(const struct snapshot *a, const struct snapshot *b)
{
    json_auto_t *clustered_a = stats_clustering_columns(a);
    json_auto_t *clustered_b = stats_clustering_columns(b);

    return json_equal(a->config->metadata_action, b->config->metadata_action) &&
           json_equal(a->config->protocol_action, b->config->protocol_action) &&
           (clustered_a == clustered_b || json_equal(clustered_a, clustered_b));
}

/* Someone is at work on those files, so this job does not come back to them. */
static void give_way(struct campaign *campaign, struct member *member)
{
    discard(member);
    campaign->bins_dropped++;
    for (size_t i = 0; i < member->packed->count; i++)
        campaign_spare(campaign, &member->packed->files[i].entry);
}

static void record(const struct wave *wave, const struct exchange_counts *counts, int64_t version)
{
    struct campaign *campaign = wave->pass->campaign;

    json_array_append_new(campaign->versions, json_integer(version));
    campaign->counts.files_removed += counts->files_removed;
    campaign->counts.files_added += counts->files_added;
    campaign->counts.bytes_removed += counts->bytes_removed;
    campaign->counts.bytes_added += counts->bytes_added;
    for (size_t i = 0; i < wave->count; i++) {
        if (wave->members[i].output) {
            campaign->bins++;
            campaign->rows += wave->members[i].rows;
        }
    }
}

/* The worker itself looks for conflicts up to the newest version, bin by bin. That leaves the
 * sequencer, for which other writers wait, only the commits of the last moment to check. */
static int try_commit(struct wave *wave, struct error *err)
{
    struct pass *pass = wave->pass;
    struct campaign *campaign = pass->campaign;
    CLEANUP(exchange_done)
    struct exchange exchange = {.purges = campaign->request.purges,
                                .where = campaign->request.where,
                                .clustering = &pass->clustering};
    int64_t version = NO_VERSION;

    if (table_refresh(&campaign->task->log, &campaign->newest, err) < 0)
        return -1;
    pass->outdated = !same_rules(pass->snapshot, campaign->newest.snapshot);
    for (size_t i = 0; !pass->outdated && i < wave->count; i++) {
        struct member *member = &wave->members[i];

        if (member->output && !packed_bin_is_live(member->packed, campaign->newest.snapshot))
            give_way(campaign, member);
        if (member->output)
            exchange_add(&exchange, &member->inputs, data_output_actions(member->output));
    }
    if (!exchange.actions)
        return 0;

    json_auto_t *body = exchange_request(&exchange, campaign->newest.anchor.version);
    int result = task_commit(campaign->task, &(struct task_commit){.body = body}, &version, err);
    if (result == 0)
        record(wave, &exchange.counts, version);
    /* The commit has landed, or may have: its files stay. */
    for (size_t i = 0; (result == 0 || err->kind->status >= 500) && i < wave->count; i++)
        data_output_free(TAKE(wave->members[i].output));
    return result;
}

static bool lost_a_race(const struct error *err)
{
    return err->kind == ERR_CONCURRENT_DELETE_DELETE || err->kind == ERR_METADATA_CHANGED ||
           err->kind == ERR_PROTOCOL_CHANGED || err->kind == ERR_READ_VERSION_TOO_OLD;
}

static int commit(struct wave *wave, struct error *err)
{
    for (int attempt = 0; attempt < COMMIT_ATTEMPTS_MAX; attempt++) {
        if (try_commit(wave, err) == 0)
            return 0;
        if (!lost_a_race(err))
            return -1;
    }
    for (size_t i = 0; i < wave->count; i++)
        if (wave->members[i].output)
            give_way(wave->pass->campaign, &wave->members[i]);
    return 0;
}

int waves_run(struct pass *pass, struct error *err)
{
    const struct task *task = pass->campaign->task;
    const struct packing *packing = &pass->packing;
    _Atomic int64_t files_done = 0;
    int64_t files_total = 0;

    for (size_t i = 0; i < packing->bin_count; i++)
        files_total += (int64_t)packing->bins[i].count;
    task_progress(task, "rewriting files", 0, files_total);
    for (size_t next = 0; next < packing->bin_count && !pass->outdated;) {
        CLEANUP(wave_done)
        struct wave wave = {.pass = pass, .files_done = &files_done, .files_total = files_total};

        if (task_permit(task, err) < 0)
            return -1;
        gather(&wave, next);
        run_in_parallel(wave.count, wave.width, rewrite_member, &wave);
        if (note_faults(&wave, err) < 0 || commit(&wave, err) < 0)
            return -1;
        next += wave.count;
    }
    return 0;
}
