#include "daemon/config/summary.h"

#include <stdio.h>

#include "daemon/catalog/name.h"
#include "lib/clock.h"

static double hours_of(int64_t duration_ms)
{
    return (double)duration_ms / MS_PER_HOUR;
}

/* Patterns and units are shown as they were understood. */
static void print_policy(const struct policy_config *policy)
{
    printf("Policy:         %s for", policy->name);
    for (size_t i = 0; i < policy->tables.count; i++) {
        const char *pattern = policy->tables.items[i];
        printf("%s %s%s", i > 0 ? "," : "", pattern, table_pattern_is_prefix(pattern) ? "*" : "");
    }
    puts(policy->enabled ? "" : ", not enabled");
    if (!policy->enabled)
        return;
    if (policy->checkpoint)
        printf("  Checkpoint:   every %u commits, in at most %u%% of the time\n",
               policy->checkpoint_commits, policy->checkpoint_share_percent);
    if (policy->vacuum)
        printf("  VACUUM:       at %zu expired bytes, at most every %g h; a sweep every %g h\n",
               policy->vacuum_threshold_bytes, hours_of(policy->vacuum_interval_ms),
               hours_of(policy->sweep_interval_ms));
    if (policy->cleanup)
        printf("  Cleanup:      at most every %g h\n", hours_of(policy->cleanup_interval_ms));
    if (policy->optimize) {
        printf("  OPTIMIZE:     at %u small files, at most every %g h, after %g min of quiet",
               policy->optimize_small_files, hours_of(policy->optimize_interval_ms),
               hours_of(policy->optimize_quiet_ms) * 60);
        for (size_t i = 0; i < policy->zorder_by.count; i++)
            printf("%s %s", i > 0 ? "," : "; Z-order by", policy->zorder_by.items[i]);
        puts(policy->optimize_with == OPTIMIZER_SPARK ? "; with Spark" : "");
    }
    if (policy->iceberg)
        printf("  Iceberg:      exported after commits\n");
    if (policy->window.text)
        printf("  Window:       %s UTC\n", policy->window.text);
}

void config_print_summary(const struct config *config)
{
    printf("The configuration is valid.\n");
    printf("API:            %s port %u\n", config->listen.host, config->listen.port);
    printf("S3 gateway:     %s port %u\n", config->s3_listen.host, config->s3_listen.port);
    if (config->tls_cert)
        printf("TLS:            %s\n", config->tls_cert);
    printf("Data directory: %s\n", config->data_dir);
    for (size_t i = 0; i < config->storage_count; i++)
        printf("Storage:        %s at %s\n", config->storages[i].name, config->storages[i].url);
    for (size_t i = 0; i < config->principal_count; i++)
        printf("Principal:      %s with %zu grant%s\n", config->principals[i].name,
               config->principals[i].grant_count,
               config->principals[i].grant_count == 1 ? "" : "s");
    if (config->principal_count == 0)
        printf("Principals:     none, so any local caller may do anything\n");
    printf("Maintenance:    %s; workers: %u, of %zu bytes each\n",
           config->maintenance.enabled ? "scheduled" : "only on request",
           config->maintenance.workers, config->maintenance.worker_memory_bytes);
    if (config->spark.command.count > 0)
        printf("Spark:          %s, for at most %g h\n", config->spark.command.items[0],
               hours_of(config->spark.timeout_ms));
    if (config->webhook.url)
        printf("Webhook:        set; its URL is a secret\n");
    for (size_t i = 0; i < config->policy_count; i++)
        print_policy(&config->policies[i]);
}
