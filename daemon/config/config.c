/* Defaults first, then the file, then the command line, then what depends on all three. */
#include "daemon/config/config.h"

#include <sched.h>
#include <string.h>

#include "daemon/catalog/name.h"
#include "daemon/config/sections.h"
#include "daemon/config/values.h"
#include "lib/clock.h"
#include "lib/location.h"

const struct policy_config default_policy = {
    .name = "default",
    .enabled = true,
    .checkpoint = true,
    .checkpoint_commits = 10,
    .checkpoint_share_percent = 10,
    .vacuum = true,
    .vacuum_threshold_bytes = (size_t)1000 * 1000 * 1000,
    .vacuum_interval_ms = MS_PER_HOUR,
    .sweep_interval_ms = 7 * MS_PER_DAY,
    .cleanup = true,
    .cleanup_interval_ms = MS_PER_DAY,
    .optimize = true,
    .optimize_small_files = 50,
    .optimize_interval_ms = MS_PER_HOUR,
    .optimize_quiet_ms = 10 * MS_PER_MINUTE,
};

static unsigned count_cpus(void)
{
    cpu_set_t cpus;

    return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

static struct config *config_new(void)
{
    struct config *config = xmalloc(sizeof(*config));

    *config = (struct config){
        .listen = {xstrdup("127.0.0.1"), 7180},
        .s3_listen = {xstrdup("127.0.0.1"), 7181},
        .vended_key_lifetime_ms = MS_PER_HOUR,
        .link_lifetime_ms = MS_PER_HOUR,
        .store_timeout_ms = 10 * MS_PER_SECOND,
        .owner_lease_ms = 15 * MS_PER_SECOND,
        .cache_bytes = 1000 * 1000 * 1000,
        .maintenance = {.enabled = true,
                        .workers = 2,
                        .direct_workers = 4,
                        .worker_memory_bytes = (size_t)2 * 1000 * 1000 * 1000,
                        .worker_threads = count_cpus(),
                        .job_history_ms = 30 * MS_PER_DAY,
                        .drop_retention_ms = 7 * MS_PER_DAY,
                        .survey_interval_ms = MS_PER_HOUR,
                        .throttle_pause_ms = 30 * MS_PER_SECOND},
        .webhook = {.timeout_ms = 10 * MS_PER_SECOND},
        .spark = {.timeout_ms = 12 * MS_PER_HOUR},
    };
    return config;
}

/* The XDG specification has a relative path ignored. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value == '/' ? value : NULL;
}

static int choose_data_dir(struct config *config, struct error *err)
{
    const char *service = absolute_variable("STATE_DIRECTORY");
    const char *state = absolute_variable("XDG_STATE_HOME");
    const char *home = absolute_variable("HOME");
    CLEANUP(freep) char *path = NULL;

    if (service) /* systemd joins several with colons */
        path = xmemdup(service, strcspn(service, ":"));
    else if (state)
        path = xasprintf("%s/deltad", state);
    else if (home)
        path = xasprintf("%s/.local/state/deltad", home);
    else
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "HOME is not set, so there is no default data directory; pass --data-dir");
    return value_path(path, NULL, &config->data_dir, err);
}

static int apply_overrides(const struct config_overrides *given, struct config *config,
                           struct error *err)
{
    if (given->listen && value_listen_address(given->listen, &config->listen, err) < 0)
        return error_wrap(err, "--listen");
    if (given->s3_listen && value_listen_address(given->s3_listen, &config->s3_listen, err) < 0)
        return error_wrap(err, "--s3-listen");
    if (given->data_dir && value_path(given->data_dir, NULL, &config->data_dir, err) < 0)
        return error_wrap(err, "--data-dir");
    return 0;
}

static int add_warehouse(struct config *config, struct error *err)
{
    CLEANUP(freep) char *path = xasprintf("%s/warehouse", config->data_dir);

    config->storages = xcalloc(1, sizeof(*config->storages));
    config->storage_count = 1;
    config->storages->name = xstrdup("warehouse");
    if (location_parse(path, &config->storages->url, err) < 0)
        return error_wrap(err, "the data directory cannot hold a warehouse");
    return 0;
}

int config_check_exposure(const struct config *config, const struct listen_address *address,
                          struct error *err)
{
    if (config->principal_count > 0 || listen_address_is_loopback(address))
        return 0;
    return error_set(err, ERR_INVALID_ARGUMENT,
                     "refusing to listen on %s, beyond loopback, with no principal: anyone "
                     "could change every table; add a [principal NAME] to the configuration",
                     address->host);
}

static int check_listeners(const struct config_overrides *given, const struct ini_file *file,
                           const struct config *config, struct error *err)
{
    const struct {
        const struct listen_address *address;
        const char *key;
        const char *option; /* NULL unless it was given */
    } listeners[] = {
        {&config->listen, "listen", given->listen ? "--listen" : NULL},
        {&config->s3_listen, "s3_listen", given->s3_listen ? "--s3-listen" : NULL},
    };
    bool clash = config->listen.port != 0 && config->listen.port == config->s3_listen.port &&
                 strcmp(config->listen.host, config->s3_listen.host) == 0;

    for (size_t i = 0; i < ARRAY_LEN(listeners); i++) {
        const struct listen_address *address = listeners[i].address;
        unsigned line = sections_server_line(file, listeners[i].key);

        if (!listeners[i].option && line == 0)
            continue;
        if (config_check_exposure(config, address, err) == 0) {
            if (!clash)
                continue;
            error_format(err, ERR_INVALID_ARGUMENT,
                         "the API and the S3 gateway cannot both listen on port %u", address->port);
        }
        if (listeners[i].option)
            return error_wrap(err, "%s", listeners[i].option);
        return ini_file_blame(file, line, err);
    }
    return 0;
}

int config_load(const struct config_overrides *overrides, struct config **ret_config,
                struct error *err)
{
    CLEANUP(config_freep) struct config *config = config_new();
    CLEANUP(ini_file_done) struct ini_file file = {0};

    if (overrides->file && ini_file_read(&file, overrides->file, err) < 0)
        return -1;
    if (sections_apply(&file, config, err) < 0 || apply_overrides(overrides, config, err) < 0 ||
        check_listeners(overrides, &file, config, err) < 0)
        return -1;
    if (!config->data_dir && choose_data_dir(config, err) < 0)
        return -1;
    if (config->storage_count == 0 && add_warehouse(config, err) < 0)
        return -1;
    for (size_t i = 0; i < config->storage_count; i++)
        config->storages[i].s3.timeout_ms = config->store_timeout_ms;
    *ret_config = TAKE(config);
    return 0;
}

static void storage_config_done(struct storage_config *storage)
{
    free(storage->name);
    free(storage->url);
    free(storage->s3.endpoint);
    free(storage->s3.region);
    free(storage->s3.ca_file);
    free(storage->s3.access_key_id);
    free(storage->s3.secret_access_key);
    free(storage->s3.session_token);
}

static void principal_done(struct principal *principal)
{
    for (size_t i = 0; i < principal->grant_count; i++)
        free(principal->grants[i].target);
    free(principal->grants);
    free(principal->name);
    free(principal->secret);
    free(principal->previous_secret);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->storage_count; i++)
        storage_config_done(&config->storages[i]);
    for (size_t i = 0; i < config->principal_count; i++)
        principal_done(&config->principals[i]);
    for (size_t i = 0; i < config->policy_count; i++) {
        free(config->policies[i].name);
        text_list_done(&config->policies[i].tables);
        text_list_done(&config->policies[i].zorder_by);
        window_done(&config->policies[i].window);
    }
    for (size_t i = 0; i < config->setting_count; i++)
        free(config->settings[i].name);
    free(config->settings);
    free(config->storages);
    free(config->principals);
    free(config->policies);
    text_list_done(&config->spark.command);
    free(config->webhook.url);
    free(config->webhook.ca_file);
    free(config->listen.host);
    free(config->s3_listen.host);
    free(config->s3_public_url);
    free(config->public_url);
    free(config->data_dir);
    free(config->tls_cert);
    free(config->tls_key);
    free(config);
}

void config_list_secrets(const struct config *config, struct text_list *secrets)
{
    for (size_t i = 0; i < config->principal_count; i++) {
        text_list_add(secrets, xstrdup(config->principals[i].secret));
        if (config->principals[i].previous_secret)
            text_list_add(secrets, xstrdup(config->principals[i].previous_secret));
    }
    for (size_t i = 0; i < config->storage_count; i++) {
        const struct s3_options *s3 = &config->storages[i].s3;

        if (s3->secret_access_key)
            text_list_add(secrets, xstrdup(s3->secret_access_key));
        if (s3->session_token)
            text_list_add(secrets, xstrdup(s3->session_token));
    }
    if (config->webhook.url)
        text_list_add(secrets, xstrdup(config->webhook.url));
}

const struct policy_config *config_find_policy(const struct config *config, const char *table_name)
{
    const struct policy_config *found = NULL;
    size_t found_length = 0;

    for (size_t i = 0; i < config->policy_count; i++) {
        const struct text_list *patterns = &config->policies[i].tables;

        for (size_t at = 0; at < patterns->count; at++) {
            size_t length = strlen(patterns->items[at]);
            if ((!found || length > found_length) &&
                table_pattern_matches(patterns->items[at], table_name)) {
                found = &config->policies[i];
                found_length = length;
            }
        }
    }
    return found;
}
