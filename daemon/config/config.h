/* The configuration: the file, the command line's overrides, and the defaults. It never changes
 * once loaded, so any thread may read it; a reload makes another. */
#pragma once

#include "daemon/config/window.h"
#include "lib/digest.h"
#include "lib/log.h"
#include "lib/store/s3.h"
#include "lib/text.h"

struct listen_address {
    char *host;    /* a numeric address or `localhost`; IPv6 without brackets */
    unsigned port; /* 0 lets the system choose */
};

struct storage_config {
    char *name;
    char *url;            /* a location; no two overlap */
    struct s3_options s3; /* for `s3://`; its timeout is the server's `store_timeout` */
};

/* Each includes those before it. */
enum verb {
    VERB_READ,
    VERB_WRITE,
    VERB_ADMIN,
};

enum grant_scope {
    GRANT_EVERYTHING, /* `*` */
    GRANT_NAMES,      /* `target` is `c.s.t`, or the prefix `c.s.` or `c.` of a `.*` pattern */
    GRANT_LOCATION,   /* `target` is a location, and covers all inside it */
};

struct grant {
    enum verb verb;
    enum grant_scope scope;
    char *target;
};

struct principal {
    char *name;
    char *secret; /* no two principals share one */
    struct grant *grants;
    size_t grant_count;
    char *previous_secret;         /* NULL, or one that is accepted as well */
    const struct key_terms *terms; /* only for the holder of a vended key; see vending.h */
};

struct maintenance_config {
    bool enabled; /* without it, jobs run only on request */
    unsigned workers;
    unsigned direct_workers;
    size_t worker_memory_bytes;
    unsigned worker_threads;
    int64_t job_history_ms;
    int64_t drop_retention_ms;
    int64_t survey_interval_ms;
    int64_t throttle_pause_ms;
};

struct spark_config {
    struct text_list command; /* spark-submit and its arguments; empty without a [spark] */
    int64_t timeout_ms;
};

struct webhook_config {
    char *url;     /* a secret; NULL without a [webhook] */
    char *ca_file; /* NULL for the system's certificates */
    int64_t timeout_ms;
};

enum optimizer {
    OPTIMIZER_DELTAD,
    OPTIMIZER_SPARK,
};

struct policy_config {
    char *name;
    struct text_list tables; /* patterns, as a name grant's target; "" for `*` */
    bool enabled;
    struct window window;

    bool checkpoint;
    unsigned checkpoint_commits;
    unsigned checkpoint_share_percent;

    bool vacuum;
    size_t vacuum_threshold_bytes;
    int64_t vacuum_interval_ms;
    int64_t sweep_interval_ms;

    bool cleanup;
    int64_t cleanup_interval_ms;

    bool optimize;
    unsigned optimize_small_files;
    int64_t optimize_interval_ms;
    int64_t optimize_quiet_ms;
    struct text_list zorder_by;
    enum optimizer optimize_with;

    bool iceberg;
};

/* What a [policy] starts from, and what applies to a table that deltad created and none names. */
extern const struct policy_config default_policy;

/* A key that the file sets, kept to tell what a later reading changes. */
struct setting {
    char *name; /* such as "[storage lake] url" */
    struct digest value;
};

struct config {
    struct listen_address listen;
    struct listen_address s3_listen;
    char *s3_public_url; /* the gateway as clients reach it, or NULL */
    int64_t vended_key_lifetime_ms;
    char *public_url; /* the API as clients reach it, or NULL */
    int64_t link_lifetime_ms;
    char *data_dir; /* absolute */
    char *tls_cert; /* absolute paths: both, or NULL for plain HTTP */
    char *tls_key;
    int64_t store_timeout_ms;
    int64_t owner_lease_ms;
    size_t cache_bytes;
    enum log_format log_format;

    /* Never empty: without any, there is `warehouse` at `<data_dir>/warehouse`. */
    struct storage_config *storages;
    size_t storage_count;
    struct principal *principals;
    size_t principal_count;

    struct maintenance_config maintenance;
    struct webhook_config webhook;
    struct spark_config spark;
    struct policy_config *policies;
    size_t policy_count;

    struct setting *settings; /* in the file's order */
    size_t setting_count;
    size_t setting_capacity;
};

/* From the command line; NULL where not given. */
struct config_overrides {
    const char *file;
    const char *data_dir;
    const char *listen;
    const char *s3_listen;
};

/* An error names the file and line, and never quotes a secret. */
int config_load(const struct config_overrides *overrides, struct config **ret_config,
                struct error *err);
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)

/* Fails if `address` is beyond loopback and there is no principal. */
int config_check_exposure(const struct config *config, const struct listen_address *address,
                          struct error *err);

/* Adds copies of the principals' secrets, the storages' keys and the webhook's URL. */
void config_list_secrets(const struct config *config, struct text_list *secrets);

/* The [policy] with the most specific pattern for the table, the first of equals; or NULL. */
const struct policy_config *config_find_policy(const struct config *config, const char *table_name);
