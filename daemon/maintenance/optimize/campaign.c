#include "daemon/maintenance/optimize/campaign.h"

#include <inttypes.h>
#include <malloc.h>

#include "daemon/maintenance/optimize/rewrite.h"
#include "daemon/maintenance/optimize/selection.h"
#include "daemon/maintenance/optimize/wave.h"
#include "proto/table_change.h"

#define HEAP_BLOCK_BYTES_MAX (2 * MIB)
#define HEAP_SPARE_BYTES_MAX (16 * MIB)
#define PASSES_MAX 16
#define SKIPPED_LISTED_MAX 1000
#define PLAN_PATHS_MAX 100000

int campaign_request_read(const json_t *json, struct campaign_request *request, struct error *err)
{
    const char *const keys[] = {"where", "target_size", "dry_run",
                                request->purges ? NULL : "zorder_by", NULL};

    if (json_check_keys(json, keys, err) < 0 ||
        json_read_text(json, "where", JSON_OPTIONAL, &request->where, err) < 0 ||
        json_read_int(json, "target_size", JSON_OPTIONAL, &request->target_bytes, err) < 0 ||
        json_read_bool(json, "dry_run", JSON_OPTIONAL, &request->dry_run, err) < 0 ||
        json_read_array(json, "zorder_by", JSON_OPTIONAL, &request->zorder_by, err) < 0)
        return -1;
    if (json_is_integer(json_object_get(json, "target_size")) && request->target_bytes < 1)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'target_size' must be a number of bytes, from 1");
    return clustering_check_names(request->zorder_by, err);
}

void campaign_spare(struct campaign *campaign, const struct live_entry *file)
{
    CLEANUP(freep) char *key = xmemdup(file->key.data, file->key.length);

    map_put(&campaign->spared, key, campaign);
}

static json_t *path_of(const struct live_entry *file, struct unpacker *unpacker)
{
    struct live_entry whole = live_entry_of(file->packed);

    live_entry_unpack(&whole, unpacker);
    return json_parse_lenient(value_member(whole.body, "path"));
}

void campaign_skip(struct campaign *campaign, const struct live_entry *file, const char *reason)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};

    campaign_spare(campaign, file);
    if (campaign->files_skipped++ < SKIPPED_LISTED_MAX)
        json_array_append_new(
            campaign->skipped,
            json_pack("{so ss}", "path", path_of(file, &unpacker), "reason", reason));
}

static void pass_done(struct pass *pass)
{
    packing_done(&pass->packing);
    clustering_done(&pass->clustering);
    layout_free(pass->layout);
    snapshot_unref(pass->snapshot);
}

static int plan_pass(struct pass *pass, struct error *err)
{
    struct campaign *campaign = pass->campaign;
    const struct campaign_request *request = &campaign->request;
    struct table_config *config = campaign->newest.snapshot->config;

    pass->snapshot = snapshot_ref(campaign->newest.snapshot);
    pass->packing = (struct packing){
        .snapshot = pass->snapshot, .clustering = &pass->clustering, .purges = request->purges};
    if (table_config_check_writable(config, err) < 0 || table_check_honoured(config, err) < 0 ||
        packing_target(config, request->target_bytes, &pass->packing.target_bytes, err) < 0 ||
        rewrite_layout(config, &pass->layout, err) < 0)
        return -1;
    if (!request->purges && clustering_choose(pass->snapshot, pass->layout, request->zorder_by,
                                              &pass->clustering, err) < 0)
        return -1;
    if (selection_offer(pass, err) < 0)
        return -1;
    packing_finish(&pass->packing);
    return 0;
}

/* By the columns' names in the schema. */
static json_t *describe_partition(const struct pass *pass, const struct packed_bin *bin)
{
    const struct table_config *config = pass->snapshot->config;
    const json_t *values = json_array_get(pass->packing.partitions, bin->files->partition);
    json_t *named = json_object();

    for (size_t i = 0; i < config->partition_count; i++)
        json_object_set(named, config->partition_columns[i].name,
                        json_object_get(values, config->partition_columns[i].physical_name));
    return named;
}

static void describe_plan(const struct pass *pass)
{
    struct campaign *campaign = pass->campaign;
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};

    campaign->plan = json_array();
    for (size_t i = 0; i < pass->packing.bin_count; i++) {
        const struct packed_bin *bin = &pass->packing.bins[i];
        json_t *paths = json_array();

        for (size_t j = 0; j < bin->count; j++) {
            if (campaign->counts.files_removed++ < PLAN_PATHS_MAX)
                json_array_append_new(paths, path_of(&bin->files[j].entry, &unpacker));
            if (__builtin_add_overflow(campaign->rows, MAX(bin->files[j].entry.rows, 0),
                                       &campaign->rows))
                campaign->rows = INT64_MAX;
        }
        campaign->bins++;
        campaign->counts.bytes_removed +=
            MIN(bin->bytes, INT64_MAX - campaign->counts.bytes_removed);
        json_array_append_new(campaign->plan,
                              json_pack("{so sI sI so}", "partition", describe_partition(pass, bin),
                                        "files", (json_int_t)bin->count, "bytes",
                                        (json_int_t)bin->bytes, "paths", paths));
    }
}

/* Returns 1 if another pass may find more. Output is smaller than input, so it may be small yet. */
static int run_pass(struct campaign *campaign, struct error *err)
{
    CLEANUP(pass_done) struct pass pass = {.campaign = campaign};
    int64_t bins_before = campaign->bins;

    if (plan_pass(&pass, err) < 0)
        return -1;
    if (campaign->request.dry_run) {
        describe_plan(&pass);
        return 0;
    }
    if (pass.packing.bin_count == 0)
        return 0;
    if (waves_run(&pass, err) < 0 ||
        table_refresh(&campaign->task->log, &campaign->newest, err) < 0)
        return -1;
    return pass.outdated || pass.left_remnant ||
           (!campaign->request.purges && campaign->bins > bins_before);
}

static void write_note(const struct campaign *campaign, struct buf *note)
{
    if (campaign->bins_dropped > 0)
        buf_printf(note, "%" PRId64 " bin(s) gave way to other writers. ", campaign->bins_dropped);
    if (campaign->files_skipped > 0)
        buf_printf(note, "%" PRId64 " file(s) cannot be rewritten; see 'skipped'. ",
                   campaign->files_skipped);
    if (campaign->unfinished)
        buf_printf(note, "The job stopped after %d passes; run it again. ", PASSES_MAX);
    if (campaign->plan && campaign->counts.files_removed > PLAN_PATHS_MAX)
        buf_printf(note, "The plan lists only its first %d paths. ", PLAN_PATHS_MAX);
    if (note->length > 0)
        buf_truncate(note, note->length - 1);
}

static json_t *describe(const struct campaign *campaign)
{
    const struct exchange_counts *counts = &campaign->counts;
    CLEANUP(buf_done) struct buf note = {0};

    write_note(campaign, &note);
    return json_pack("{sb sO sI sI sI sI sI sI sI sO sO* ss*}", "dry_run",
                     campaign->request.dry_run, "versions", campaign->versions, "bins",
                     (json_int_t)campaign->bins, "bins_dropped", (json_int_t)campaign->bins_dropped,
                     "files_removed", (json_int_t)counts->files_removed, "files_added",
                     (json_int_t)counts->files_added, "bytes_removed",
                     (json_int_t)counts->bytes_removed, "bytes_added",
                     (json_int_t)counts->bytes_added, "rows", (json_int_t)campaign->rows, "skipped",
                     campaign->skipped, "plan", campaign->plan, "note", note.data);
}

/* Left to itself, malloc comes to put whole column chunks on the heap, where they leave holes as
 * they grow. The worker then takes more memory the longer it runs. */
static void keep_heap_small(void)
{
    mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_BYTES_MAX);
    mallopt(M_TRIM_THRESHOLD, HEAP_SPARE_BYTES_MAX);
}

int campaign_run(struct campaign *campaign, json_t **ret_result, struct error *err)
{
    int more = 1;

    keep_heap_small();
    campaign->versions = json_array();
    campaign->skipped = json_array();
    task_progress(campaign->task, "reading the log", 0, 0);
    if (campaign_request_read(campaign->task->request, &campaign->request, err) < 0 ||
        table_refresh(&campaign->task->log, &campaign->newest, err) < 0)
        return -1;
    campaign->first = snapshot_ref(campaign->newest.snapshot);
    for (int passes = 0; more > 0 && passes < PASSES_MAX; passes++)
        more = run_pass(campaign, err);
    if (more < 0 && json_array_size(campaign->versions) > 0)
        return error_wrap(err, "after %zu commit(s), which stay",
                          json_array_size(campaign->versions));
    if (more < 0)
        return -1;
    campaign->unfinished = more > 0;
    *ret_result = describe(campaign);
    return 0;
}

void campaign_done(struct campaign *campaign)
{
    table_state_done(&campaign->newest);
    snapshot_unref(campaign->first);
    map_done(&campaign->spared);
    json_decref(campaign->versions);
    json_decref(campaign->skipped);
    json_decref(campaign->plan);
}
