#include "daemon/config/keys.h"

#include <strings.h>

#include "daemon/config/values.h"
#include "lib/location.h"

static const struct key server_keys[] = {
    {"listen", KEY_OPTIONAL, VALUE_LISTEN_ADDRESS, offsetof(struct config, listen)},
    {"s3_listen", KEY_OPTIONAL, VALUE_LISTEN_ADDRESS, offsetof(struct config, s3_listen)},
    {"s3_public_url", KEY_OPTIONAL, VALUE_ENDPOINT, offsetof(struct config, s3_public_url)},
    {"vended_key_lifetime", KEY_OPTIONAL, VALUE_DURATION,
     offsetof(struct config, vended_key_lifetime_ms)},
    {"public_url", KEY_OPTIONAL, VALUE_ENDPOINT, offsetof(struct config, public_url)},
    {"link_lifetime", KEY_OPTIONAL, VALUE_DURATION, offsetof(struct config, link_lifetime_ms)},
    {"data_dir", KEY_OPTIONAL, VALUE_PATH, offsetof(struct config, data_dir)},
    {"store_timeout", KEY_OPTIONAL, VALUE_DURATION, offsetof(struct config, store_timeout_ms)},
    {"owner_lease", KEY_OPTIONAL, VALUE_DURATION, offsetof(struct config, owner_lease_ms)},
    {"cache_size", KEY_OPTIONAL, VALUE_SIZE, offsetof(struct config, cache_bytes)},
    {"log_format", KEY_OPTIONAL, VALUE_LOG_FORMAT, offsetof(struct config, log_format)},
    {"tls_cert", KEY_OPTIONAL, VALUE_READABLE_FILE, offsetof(struct config, tls_cert)},
    {"tls_key", KEY_OPTIONAL, VALUE_READABLE_FILE, offsetof(struct config, tls_key)},
    {0},
};

#define S3_OPTION(member) offsetof(struct storage_config, s3.member)

static const struct key storage_keys[] = {
    {"url", KEY_REQUIRED, VALUE_LOCATION, offsetof(struct storage_config, url)},
    {"endpoint", KEY_OPTIONAL, VALUE_ENDPOINT, S3_OPTION(endpoint)},
    {"region", KEY_OPTIONAL, VALUE_TOKEN, S3_OPTION(region)},
    {"addressing", KEY_OPTIONAL, VALUE_ADDRESSING, S3_OPTION(addressing)},
    {"ca_file", KEY_OPTIONAL, VALUE_READABLE_FILE, S3_OPTION(ca_file)},
    {"access_key_id", KEY_OPTIONAL, VALUE_TOKEN, S3_OPTION(access_key_id)},
    {"secret_access_key", KEY_OPTIONAL, VALUE_SECRET, S3_OPTION(secret_access_key)},
    {"secret_access_key_file", KEY_OPTIONAL, VALUE_SECRET_FILE, S3_OPTION(secret_access_key)},
    {"session_token", KEY_OPTIONAL, VALUE_SECRET, S3_OPTION(session_token)},
    {0},
};

#define PRINCIPAL(member) offsetof(struct principal, member)

static const struct key principal_keys[] = {
    {"secret", KEY_OPTIONAL, VALUE_SECRET, PRINCIPAL(secret)},
    {"secret_file", KEY_OPTIONAL, VALUE_SECRET_FILE, PRINCIPAL(secret)},
    {"previous_secret", KEY_OPTIONAL, VALUE_SECRET, PRINCIPAL(previous_secret)},
    {"previous_secret_file", KEY_OPTIONAL, VALUE_SECRET_FILE, PRINCIPAL(previous_secret)},
    {"grants", KEY_OPTIONAL, VALUE_GRANTS, 0}, /* it fills two members, so takes the whole record */
    {0},
};

#define MAINTENANCE(member) offsetof(struct config, maintenance.member)

static const struct key maintenance_keys[] = {
    {"enabled", KEY_OPTIONAL, VALUE_BOOLEAN, MAINTENANCE(enabled)},
    {"workers", KEY_OPTIONAL, VALUE_COUNT, MAINTENANCE(workers)},
    {"direct_workers", KEY_OPTIONAL, VALUE_COUNT, MAINTENANCE(direct_workers)},
    {"worker_memory", KEY_OPTIONAL, VALUE_SIZE, MAINTENANCE(worker_memory_bytes)},
    {"worker_threads", KEY_OPTIONAL, VALUE_COUNT, MAINTENANCE(worker_threads)},
    {"job_history", KEY_OPTIONAL, VALUE_PERIOD, MAINTENANCE(job_history_ms)},
    {"drop_retention", KEY_OPTIONAL, VALUE_PERIOD, MAINTENANCE(drop_retention_ms)},
    {"survey_interval", KEY_OPTIONAL, VALUE_PERIOD, MAINTENANCE(survey_interval_ms)},
    {"throttle_pause", KEY_OPTIONAL, VALUE_DURATION, MAINTENANCE(throttle_pause_ms)},
    {0},
};

static const struct key spark_keys[] = {
    {"command", KEY_REQUIRED, VALUE_COMMAND, offsetof(struct config, spark.command)},
    {"timeout", KEY_OPTIONAL, VALUE_PERIOD, offsetof(struct config, spark.timeout_ms)},
    {0},
};

static const struct key webhook_keys[] = {
    {"url", KEY_OPTIONAL, VALUE_SECRET, offsetof(struct config, webhook.url)},
    {"url_file", KEY_OPTIONAL, VALUE_SECRET_FILE, offsetof(struct config, webhook.url)},
    {"ca_file", KEY_OPTIONAL, VALUE_READABLE_FILE, offsetof(struct config, webhook.ca_file)},
    {"timeout", KEY_OPTIONAL, VALUE_DURATION, offsetof(struct config, webhook.timeout_ms)},
    {0},
};

#define POLICY(member) offsetof(struct policy_config, member)

static const struct key policy_keys[] = {
    {"tables", KEY_REQUIRED, VALUE_TABLE_PATTERNS, POLICY(tables)},
    {"enabled", KEY_OPTIONAL, VALUE_BOOLEAN, POLICY(enabled)},
    {"window", KEY_OPTIONAL, VALUE_WINDOW, POLICY(window)},
    {"checkpoint", KEY_OPTIONAL, VALUE_BOOLEAN, POLICY(checkpoint)},
    {"checkpoint_commits", KEY_OPTIONAL, VALUE_COUNT, POLICY(checkpoint_commits)},
    {"checkpoint_share", KEY_OPTIONAL, VALUE_PERCENT, POLICY(checkpoint_share_percent)},
    {"vacuum", KEY_OPTIONAL, VALUE_BOOLEAN, POLICY(vacuum)},
    {"vacuum_threshold", KEY_OPTIONAL, VALUE_SIZE, POLICY(vacuum_threshold_bytes)},
    {"vacuum_interval", KEY_OPTIONAL, VALUE_PERIOD, POLICY(vacuum_interval_ms)},
    {"sweep_interval", KEY_OPTIONAL, VALUE_PERIOD, POLICY(sweep_interval_ms)},
    {"cleanup", KEY_OPTIONAL, VALUE_BOOLEAN, POLICY(cleanup)},
    {"cleanup_interval", KEY_OPTIONAL, VALUE_PERIOD, POLICY(cleanup_interval_ms)},
    {"optimize", KEY_OPTIONAL, VALUE_BOOLEAN, POLICY(optimize)},
    {"optimize_small_files", KEY_OPTIONAL, VALUE_COUNT, POLICY(optimize_small_files)},
    {"optimize_interval", KEY_OPTIONAL, VALUE_PERIOD, POLICY(optimize_interval_ms)},
    {"optimize_quiet", KEY_OPTIONAL, VALUE_DURATION, POLICY(optimize_quiet_ms)},
    {"optimize_with", KEY_OPTIONAL, VALUE_OPTIMIZER, POLICY(optimize_with)},
    {"zorder_by", KEY_OPTIONAL, VALUE_NAMES, POLICY(zorder_by)},
    {"iceberg", KEY_OPTIONAL, VALUE_BOOLEAN, POLICY(iceberg)},
    {0},
};

unsigned line_of(const struct ini_section *section, const char *key)
{
    for (size_t i = 0; i < section->count; i++)
        if (strcasecmp(section->entries[i].key, key) == 0)
            return section->entries[i].line;
    return 0;
}

static void *add_storage(struct config *config, const char *name)
{
    size_t at = config->storage_count++;

    config->storages = xreallocarray(config->storages, at + 1, sizeof(*config->storages));
    config->storages[at] = (struct storage_config){.name = xstrdup(name)};
    return &config->storages[at];
}

static void *add_principal(struct config *config, const char *name)
{
    size_t at = config->principal_count++;

    config->principals = xreallocarray(config->principals, at + 1, sizeof(*config->principals));
    config->principals[at] = (struct principal){.name = xstrdup(name)};
    return &config->principals[at];
}

static void *add_policy(struct config *config, const char *name)
{
    size_t at = config->policy_count++;

    config->policies = xreallocarray(config->policies, at + 1, sizeof(*config->policies));
    config->policies[at] = default_policy;
    config->policies[at].name = xstrdup(name);
    return &config->policies[at];
}

static int check_server(const struct section_reader *reader, const void *record, struct error *err)
{
    const struct config *config = record;

    if (!config->tls_cert != !config->tls_key)
        return refuse(reader, reader->section->line, err,
                      "[server] lacks '%s'; give both tls_cert and tls_key, or neither",
                      config->tls_cert ? "tls_key" : "tls_cert");
    return 0;
}

static int check_storage(const struct section_reader *reader, const void *record, struct error *err)
{
    const struct storage_config *storage = record;
    const struct ini_section *section = reader->section;
    const struct s3_options *s3 = &storage->s3;

    for (const struct storage_config *other = reader->config->storages; other < storage; other++)
        if (location_overlaps(other->url, storage->url))
            return refuse(reader, line_of(section, "url"), err, "%s overlaps %s of [storage %s]",
                          storage->url, other->url, other->name);
    for (size_t i = 0; i < section->count; i++)
        if (!text_after(storage->url, "s3://") && strcasecmp(section->entries[i].key, "url") != 0)
            return refuse(reader, section->entries[i].line, err,
                          "'%s' applies only to an s3:// storage", section->entries[i].key);
    if (!s3->access_key_id != !s3->secret_access_key || (s3->session_token && !s3->access_key_id))
        return refuse(reader, section->line, err,
                      "[storage %s] lacks '%s'; give both keys, or none to use the AWS chain",
                      storage->name, s3->access_key_id ? "secret_access_key" : "access_key_id");
    return 0;
}

static bool has_secret(const struct principal *principal, const char *secret)
{
    return secret && (text_equal(principal->secret, secret) ||
                      text_equal(principal->previous_secret, secret));
}

static int check_principal(const struct section_reader *reader, const void *record,
                           struct error *err)
{
    const struct principal *principal = record;
    const struct ini_section *section = reader->section;

    if (!principal->secret)
        return refuse(reader, section->line, err, "[principal %s] lacks 'secret' or 'secret_file'",
                      principal->name);
    for (const struct principal *other = reader->config->principals; other < principal; other++) {
        unsigned line = 0;

        if (has_secret(other, principal->secret))
            line = MAX(line_of(section, "secret"), line_of(section, "secret_file"));
        else if (has_secret(other, principal->previous_secret))
            line =
                MAX(line_of(section, "previous_secret"), line_of(section, "previous_secret_file"));
        if (line != 0)
            return refuse(reader, line, err,
                          "[principal %s] has the same secret as [principal %s], so a bearer token "
                          "could mean either",
                          principal->name, other->name);
    }
    return 0;
}

static int check_policy(const struct section_reader *reader, const void *record, struct error *err)
{
    const struct policy_config *policy = record;

    if (policy->optimize_with != OPTIMIZER_SPARK)
        return 0;
    for (size_t i = 0; i < reader->file->count; i++)
        if (strcasecmp(reader->file->sections[i].kind, "spark") == 0)
            return 0;
    return refuse(reader, line_of(reader->section, "optimize_with"), err,
                  "optimize_with: there is no [spark] section to give the command");
}

static int check_webhook(const struct section_reader *reader, const void *record, struct error *err)
{
    const char *url = ((const struct config *)record)->webhook.url;

    if (!url)
        return refuse(reader, reader->section->line, err, "[webhook] lacks 'url' or 'url_file'");
    if (!is_http_url(url))
        return refuse(reader, reader->section->line, err,
                      "the url of [webhook] is not a valid http:// or https:// URL");
    return 0;
}

const struct section_kind section_kinds[] = {
    {"server", server_keys, NULL, check_server},
    {"storage", storage_keys, add_storage, check_storage},
    {"principal", principal_keys, add_principal, check_principal},
    {"maintenance", maintenance_keys, NULL, NULL},
    {"policy", policy_keys, add_policy, check_policy},
    {"spark", spark_keys, NULL, NULL},
    {"webhook", webhook_keys, NULL, check_webhook},
    {0},
};
