#include "daemon/maintenance/deleting/retention.h"

#include "lib/clock.h"
#include "proto/properties.h"
#include "proto/snapshot_state.h"

#define CLOCK_PROBE_PREFIX "deltad-clock-"

struct probe {
    const char *name;
    int64_t modified_ms;
};

static bool sight_probe(void *context, const struct store_entry *entry)
{
    struct probe *probe = context;
    int order = strcmp(entry->name, probe->name);

    if (order == 0)
        probe->modified_ms = entry->info.modified_ms;
    return order < 0;
}

/* Writes an object to see how the store dates it. A listing gives finer times than a stat does. */
static int read_store_clock(const struct task *task, int64_t *ret_now_ms, struct error *err)
{
    struct store *store = task->log.store;
    CLEANUP(freep) char *folder = xasprintf("%s/" LOG_FOLDER "/.tmp", task->log.table);
    CLEANUP(freep) char *name = xasprintf(CLOCK_PROBE_PREFIX "%s", task->id);
    CLEANUP(freep) char *url = xasprintf("%s/%s", folder, name);
    struct probe probe = {name, INT64_MIN};
    const struct store_listing listing = {
        .folder = folder, .after = CLOCK_PROBE_PREFIX, .visit = sight_probe, .context = &probe};

    if (task_permit(task, err) < 0)
        return -1;
    if (store_put(store, &(struct store_write){.url = url, .data = ""}, err) < 0 ||
        store_list(store, &listing, err) < 0 ||
        store_remove(store, (const char *[]){url}, 1, err) < 0)
        return error_wrap(err, "reading the store's clock");
    if (probe.modified_ms == INT64_MIN)
        return error_set(err, ERR_STORE_UNAVAILABLE,
                         "the store does not list %s, which it has just taken", url);
    *ret_now_ms = probe.modified_ms;
    return 0;
}

static bool has_whole_seconds(const struct log_files *files, int64_t probe_ms)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].modified_ms % 1000 != 0)
            return false;
    return probe_ms % 1000 == 0;
}

static int read_config(struct inventory *inventory, const struct table_state *newest,
                       struct error *err)
{
    const struct snapshot_summary *summary = snapshot_summary(newest->snapshot);

    inventory->config = table_config_ref(newest->snapshot->config);
    inventory->newest = newest->anchor;
    inventory->stamped_from =
        summary->in_commit_timestamps ? summary->timestamps_since_version : INT64_MAX;
    if (table_config_check_writable(inventory->config, err) < 0 ||
        property_duration_ms(inventory->config->properties, PROPERTY_FILE_RETENTION,
                             FILE_RETENTION_MS_DEFAULT, &inventory->retention_ms, err) < 0)
        return -1;
    inventory->retention_ms = MAX(inventory->retention_ms, FILE_RETENTION_MS_DEFAULT);
    return 0;
}

int inventory_take(struct inventory *inventory, const struct task *task, bool dry_run,
                   struct table_state *newest, struct error *err)
{
    int64_t probe_ms = 0;

    *inventory =
        (struct inventory){.task = task, .now_ms = MIN(clock_wall_ms(), task->submitted_ms)};
    task_progress(task, "reading the log", 0, 0);
    if (table_load_whole(&task->log, NEWEST_VERSION, newest, err) < 0 ||
        read_config(inventory, newest, err) < 0 ||
        table_log_list(&task->log, 0, inventory->newest.version, &inventory->files, err) < 0 ||
        (!dry_run && read_store_clock(task, &probe_ms, err) < 0))
        return -1;
    if (!dry_run)
        inventory->now_ms = MIN(inventory->now_ms, probe_ms);
    if (has_whole_seconds(&inventory->files, probe_ms))
        inventory->now_ms -= 999;

    if (log_files_newest(&inventory->files) != inventory->newest.version)
        return error_set(err, ERR_STORE_UNAVAILABLE, "the log changed while it was being read");
    inventory->first_commit = log_files_first_commit(&inventory->files, inventory->newest.version);
    inventory->oldest = log_files_oldest(&inventory->files);
    if (inventory->oldest == NO_VERSION)
        return error_set(err, ERR_CORRUPT_LOG,
                         "the log of %s has a gap that no checkpoint covers; run a checkpoint job",
                         task->log.table);
    return 0;
}

void inventory_done(struct inventory *inventory)
{
    table_config_unref(inventory->config);
    log_files_done(&inventory->files);
    *inventory = (struct inventory){0};
}

static int64_t listed_ms(const struct inventory *inventory, int64_t version)
{
    const struct log_file *file = log_files_find(&inventory->files, version);

    return file ? file->modified_ms : INT64_MAX;
}

/* In-commit timestamps ascend, so the first one after the cutoff is found by halving. */
static int first_stamped_after(const struct inventory *inventory, int64_t low, int64_t cutoff_ms,
                               int64_t *ret_version, struct error *err)
{
    for (int64_t high = inventory->newest.version + 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        struct log_anchor anchor;

        if (table_log_anchor(&inventory->task->log, middle, &anchor, err) < 0)
            return -1;
        if (!anchor.has_commit)
            return error_set(err, ERR_STORE_UNAVAILABLE, "the log changed while it was being read");
        if (version_time_of(anchor.stamp_ms, listed_ms(inventory, middle)).epoch_ms <= cutoff_ms)
            low = middle + 1;
        else
            high = middle;
    }
    *ret_version = low;
    return 0;
}

int inventory_horizon(const struct inventory *inventory, int64_t cutoff_ms,
                      struct horizon *ret_horizon, struct error *err)
{
    int64_t end = inventory->newest.version + 1;
    int64_t stamped = MIN(MAX(inventory->stamped_from, inventory->first_commit), end);
    int64_t recent = 0; /* the first commit after the cutoff */

    if (first_stamped_after(inventory, stamped, cutoff_ms, &recent, err) < 0)
        return -1;
    /* Files' times need not ascend, and then the first recent one counts. */
    if (recent == stamped)
        for (recent = inventory->first_commit; recent < stamped; recent++)
            if (listed_ms(inventory, recent) > cutoff_ms)
                break;

    /* A version whose commit is gone is no younger than its checkpoint. */
    int64_t current = recent - 1;
    bool dated = current >= inventory->first_commit || listed_ms(inventory, current) <= cutoff_ms;
    *ret_horizon = (struct horizon){
        .cutoff_ms = cutoff_ms,
        .version = MAX(current, inventory->oldest),
        .in_log = inventory->first_commit == 0 || (current >= inventory->oldest && dated),
    };
    return 0;
}
