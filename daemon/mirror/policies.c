/* The [policy] sections, for an operator who has lost the configuration. deltad never reads them.
 * Each daemon has its own file, so a successor with a bare configuration overwrites nothing. */
#include "daemon/catalog/name.h"
#include "daemon/mirror/internal.h"

#define FORMAT 1

static json_t *describe_tables(const struct text_list *patterns)
{
    json_t *tables = json_array();

    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        json_array_append_new(
            tables, json_sprintf("%s%s", pattern, table_pattern_is_prefix(pattern) ? "*" : ""));
    }
    return tables;
}

static json_t *describe(const struct policy_config *policy)
{
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {
        {"checkpoint_commits", policy->checkpoint_commits},
        {"checkpoint_share_percent", policy->checkpoint_share_percent},
        {"vacuum_threshold_bytes", (int64_t)policy->vacuum_threshold_bytes},
        {"vacuum_interval_ms", policy->vacuum_interval_ms},
        {"sweep_interval_ms", policy->sweep_interval_ms},
        {"cleanup_interval_ms", policy->cleanup_interval_ms},
        {"optimize_small_files", policy->optimize_small_files},
        {"optimize_interval_ms", policy->optimize_interval_ms},
        {"optimize_quiet_ms", policy->optimize_quiet_ms},
    };
    json_t *zorder_by = json_array();

    for (size_t i = 0; i < policy->zorder_by.count; i++)
        json_array_append_new(zorder_by, json_string(policy->zorder_by.items[i]));
    json_t *json = json_pack(
        "{ss so sb ss? sb sb sb sb ss so}", "name", policy->name, "tables",
        describe_tables(&policy->tables), "enabled", policy->enabled, "window", policy->window.text,
        "checkpoint", policy->checkpoint, "vacuum", policy->vacuum, "cleanup", policy->cleanup,
        "optimize", policy->optimize, "optimize_with",
        policy->optimize_with == OPTIMIZER_SPARK ? "spark" : "deltad", "zorder_by", zorder_by);
    json_object_set_new(json, "iceberg", json_boolean(policy->iceberg));
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        json_object_set_new(json, numbers[i].key, json_integer(numbers[i].value));
    return json;
}

json_t *policies_describe(const struct config *config)
{
    json_t *policies = json_array();

    for (size_t i = 0; i < config->policy_count; i++)
        json_array_append_new(policies, describe(&config->policies[i]));
    return json_pack("{si so}", "format", FORMAT, "policies", policies);
}

int policies_write(const struct mirror *mirror, struct error *err)
{
    const struct storage *storage = mirror->storage;
    CLEANUP(freep)
    char *url =
        xasprintf("%s/policies/%s.json", storage->private_folder, state_daemon_id(mirror->state));
    CLEANUP(buf_done) struct buf bytes = {0};
    enum store_condition condition;

    json_append(&bytes, mirror->policies);
    buf_putc(&bytes, '\n');
    if (owner_permit(storage->owner, &condition, err) < 0)
        return -1;
    return store_put(storage->store,
                     &(struct store_write){.url = url, .data = bytes.data, .length = bytes.length},
                     err);
}
