#include "daemon/config/sections.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/files.h"
#include "daemon/config/values.h"
#include "lib/buf.h"
#include "lib/location.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define NAME_CHARACTERS WORD_CHARACTERS "@"
#define SHOWN_KEY_BYTES_MAX 32

enum value_type {
    VALUE_ADDRESSING,
    VALUE_BOOLEAN,
    VALUE_COMMAND,
    VALUE_COUNT,
    VALUE_DURATION,
    VALUE_ENDPOINT,
    VALUE_GRANTS,
    VALUE_LISTEN_ADDRESS,
    VALUE_LOCATION,
    VALUE_LOG_FORMAT,
    VALUE_NAMES,
    VALUE_OPTIMIZER,
    VALUE_PATH,
    VALUE_PERCENT,
    VALUE_PERIOD,
    VALUE_READABLE_FILE,
    VALUE_SECRET,
    VALUE_SECRET_FILE, /* fills the same member as the key without `_file` */
    VALUE_SIZE,
    VALUE_TABLE_PATTERNS,
    VALUE_TOKEN, /* goes into a header as it is */
    VALUE_WINDOW,
};

/* A table of them ends with a NULL name. */
struct key {
    const char *name;
    enum {
        KEY_OPTIONAL,
        KEY_REQUIRED
    } need;
    enum value_type type;
    size_t offset; /* in the section's record */
};

/* The section being read. */
struct reader {
    const struct ini_file *file;
    const struct ini_section *section;
    struct config *config;
};

struct section_kind {
    const char *name;
    const struct key *keys;
    /* Adds a named section's record. Without it the section has no name and fills the config. */
    void *(*add)(struct config *config, const char *name);
    /* The rules between keys, once all are read; may be NULL. */
    int (*check)(const struct reader *reader, const void *record, struct error *err);
};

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
    {0},
};

/* Fails with a message about one line of the file. */
#define refuse(reader, line, err, ...)                     \
    (error_format(err, ERR_INVALID_ARGUMENT, __VA_ARGS__), \
     ini_file_blame((reader)->file, line, err))

/* The first line that sets `key`, or 0. */
static unsigned line_of(const struct ini_section *section, const char *key)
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

static int check_server(const struct reader *reader, const void *record, struct error *err)
{
    const struct config *config = record;

    if (!config->tls_cert != !config->tls_key)
        return refuse(reader, reader->section->line, err,
                      "[server] lacks '%s'; give both tls_cert and tls_key, or neither",
                      config->tls_cert ? "tls_key" : "tls_cert");
    return 0;
}

static int check_storage(const struct reader *reader, const void *record, struct error *err)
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

static int check_principal(const struct reader *reader, const void *record, struct error *err)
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

static int check_policy(const struct reader *reader, const void *record, struct error *err)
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

static int check_webhook(const struct reader *reader, const void *record, struct error *err)
{
    const char *url = ((const struct config *)record)->webhook.url;

    if (!url)
        return refuse(reader, reader->section->line, err, "[webhook] lacks 'url' or 'url_file'");
    if (!is_http_url(url))
        return refuse(reader, reader->section->line, err,
                      "the url of [webhook] is not a valid http:// or https:// URL");
    return 0;
}

static const struct section_kind section_kinds[] = {
    {"server", server_keys, NULL, check_server},
    {"storage", storage_keys, add_storage, check_storage},
    {"principal", principal_keys, add_principal, check_principal},
    {"maintenance", maintenance_keys, NULL, NULL},
    {"policy", policy_keys, add_policy, check_policy},
    {"spark", spark_keys, NULL, NULL},
    {"webhook", webhook_keys, NULL, check_webhook},
};

static int read_secret(const struct ini_entry *entry, char **ret_secret, struct error *err)
{
    const char *text = entry->value;

    if (isblank((unsigned char)text[0]) || isblank((unsigned char)text[strlen(text) - 1]))
        return error_set(err, ERR_INVALID_ARGUMENT, "it starts or ends with white space");
    *ret_secret = xstrdup(text);
    return 0;
}

static int read_token(const char *text, char **ret_token, struct error *err)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == ',')
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "expected ASCII characters without spaces or commas");
    *ret_token = xstrdup(text);
    return 0;
}

static int read_value(const struct ini_file *file, const struct ini_entry *entry,
                      enum value_type type, void *member, struct error *err)
{
    const char *text = entry->value;

    if (type == VALUE_SECRET && entry->maybe_cut)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "a ';' or '#' here could be a comment or part of the secret; put the "
                         "secret in quotes, or the comment on its own line");
    if ((type == VALUE_SECRET || type == VALUE_SECRET_FILE) && *(char **)member)
        return error_set(err, ERR_INVALID_ARGUMENT, "give the secret or its file, not both");
    if (*text == '\0' && type != VALUE_GRANTS)
        return error_set(err, ERR_INVALID_ARGUMENT, "it has no value");

    switch (type) {
    case VALUE_ADDRESSING:
        return value_addressing(text, member, err);
    case VALUE_BOOLEAN:
        return value_boolean(text, member, err);
    case VALUE_COMMAND:
        return value_command(text, member, err);
    case VALUE_COUNT:
        return value_count(text, member, err);
    case VALUE_DURATION:
        return value_duration(text, member, err);
    case VALUE_ENDPOINT:
        return value_endpoint(text, member, err);
    case VALUE_GRANTS:
        return value_grants(text, member, err);
    case VALUE_LISTEN_ADDRESS:
        return value_listen_address(text, member, err);
    case VALUE_LOCATION:
        return value_location(text, file->path, member, err);
    case VALUE_LOG_FORMAT:
        return value_log_format(text, member, err);
    case VALUE_NAMES:
        return value_names(text, member, err);
    case VALUE_OPTIMIZER:
        return value_optimizer(text, member, err);
    case VALUE_PATH:
        return value_path(text, file->path, member, err);
    case VALUE_PERCENT:
        return value_percent(text, member, err);
    case VALUE_PERIOD:
        return value_period(text, member, err);
    case VALUE_READABLE_FILE:
        return file_find_readable(text, file->path, member, err);
    case VALUE_SECRET:
        return read_secret(entry, member, err);
    case VALUE_SECRET_FILE:
        return file_read_secret(text, file->path, member, err);
    case VALUE_SIZE:
        return value_size(text, member, err);
    case VALUE_TABLE_PATTERNS:
        return value_table_patterns(text, member, err);
    case VALUE_TOKEN:
        return read_token(text, member, err);
    case VALUE_WINDOW:
        return window_parse(text, member, err);
    }
    abort();
}

/* What stands before an `=` may be a secret: one in base64 that an editor wrapped onto a line of
 * its own, or one whose key lacks the `=`. Only what looks like a key is shown. */
static bool looks_like_key(const struct ini_entry *entry)
{
    size_t length = strlen(entry->key);

    return length <= SHOWN_KEY_BYTES_MAX && strspn(entry->key, WORD_CHARACTERS) == length &&
           *entry->value != '\0' && *entry->value != '=';
}

static int refuse_unknown_key(const struct reader *reader, const struct section_kind *kind,
                              const struct ini_entry *entry, struct error *err)
{
    CLEANUP(buf_done) struct buf known = {0};

    for (const struct key *key = kind->keys; key->name; key++)
        buf_printf(&known, "%s%s", known.length > 0 ? ", " : "", key->name);
    if (!looks_like_key(entry))
        return refuse(reader, entry->line, err, "unknown key; [%s] takes %s", kind->name,
                      buf_text(&known));
    return refuse(reader, entry->line, err, "unknown key '%s'; [%s] takes %s", entry->key,
                  kind->name, buf_text(&known));
}

static void note_setting(const struct reader *reader, const struct section_kind *kind,
                         const char *key, const char *value)
{
    struct config *config = reader->config;
    const char *name = reader->section->name;

    config->settings = array_grow(config->settings, config->setting_count,
                                  &config->setting_capacity, sizeof(*config->settings));
    config->settings[config->setting_count++] = (struct setting){
        xasprintf("[%s%s%s] %s", kind->name, name ? " " : "", name ? name : "", key),
        digest_of(value, strlen(value))};
}

static int read_keys(const struct reader *reader, const struct section_kind *kind, void *record,
                     struct error *err)
{
    const struct ini_section *section = reader->section;

    for (size_t i = 0; i < section->count; i++) {
        const struct ini_entry *entry = &section->entries[i];
        const struct key *key = kind->keys;

        while (key->name && strcasecmp(key->name, entry->key) != 0)
            key++;
        if (!key->name)
            return refuse_unknown_key(reader, kind, entry, err);
        if (line_of(section, key->name) != entry->line)
            return refuse(reader, entry->line, err, "'%s' is already set on line %u", key->name,
                          line_of(section, key->name));
        void *member = (char *)record + key->offset;
        if (read_value(reader->file, entry, key->type, member, err) < 0)
            return refuse(reader, entry->line, err, "%s: %s", key->name, err->message);
        note_setting(reader, kind, key->name,
                     key->type == VALUE_SECRET_FILE ? *(char **)member : entry->value);
    }
    for (const struct key *key = kind->keys; key->name; key++)
        if (key->need == KEY_REQUIRED && line_of(section, key->name) == 0)
            return refuse(reader, section->line, err, "[%s%s%s] lacks '%s'", kind->name,
                          section->name ? " " : "", section->name ? section->name : "", key->name);
    return 0;
}

static int check_title(const struct reader *reader, const struct section_kind *kind,
                       struct error *err)
{
    const struct ini_section *section = reader->section;
    const char *name = section->name;

    if (!kind->add && name)
        return refuse(reader, section->line, err, "[%s] takes no name", kind->name);
    if (kind->add && (!name || *name == '.' || name[strspn(name, NAME_CHARACTERS)] != '\0'))
        return refuse(reader, section->line, err,
                      "expected [%s NAME], with a name of letters, digits, '_', '-', '.' or '@'",
                      kind->name);
    for (const struct ini_section *other = reader->file->sections; other < section; other++)
        if (strcasecmp(other->kind, kind->name) == 0 && text_equal(other->name, name))
            return refuse(reader, section->line, err, "[%s%s%s] is already on line %u", kind->name,
                          name ? " " : "", name ? name : "", other->line);
    return 0;
}

static int read_section(const struct reader *reader, struct error *err)
{
    const struct ini_section *section = reader->section;

    for (size_t i = 0; i < ARRAY_LEN(section_kinds); i++) {
        const struct section_kind *kind = &section_kinds[i];
        if (strcasecmp(kind->name, section->kind) != 0)
            continue;
        if (check_title(reader, kind, err) < 0)
            return -1;
        void *record = kind->add ? kind->add(reader->config, section->name) : reader->config;
        if (read_keys(reader, kind, record, err) < 0)
            return -1;
        return kind->check ? kind->check(reader, record, err) : 0;
    }
    return refuse(reader, section->line, err,
                  "unknown section [%s]; there are [server], [storage NAME], [principal NAME], "
                  "[maintenance], [policy NAME], [spark] and [webhook]",
                  section->kind);
}

int sections_apply(const struct ini_file *file, struct config *config, struct error *err)
{
    for (size_t i = 0; i < file->count; i++)
        if (read_section(&(struct reader){file, &file->sections[i], config}, err) < 0)
            return -1;
    return 0;
}

unsigned sections_server_line(const struct ini_file *file, const char *key)
{
    for (size_t i = 0; i < file->count; i++)
        if (strcasecmp(file->sections[i].kind, "server") == 0)
            return line_of(&file->sections[i], key);
    return 0;
}
