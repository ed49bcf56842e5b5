/* What `deltactl connect` tells an engine: recipe.c, recipe_unity.c and recipe_readers.c choose the
 * settings, and recipe_format.c spells them. */
#pragma once

#include "lib/json.h"

/* deltad accepts a signature for any region, but the SDKs want a real one. */
#define ANY_REGION "us-east-1"

/* The daemon as this caller reaches it. Everything is borrowed. */
struct recipe_facts {
    const char *api_url;
    const char *api_authority; /* host:port */
    const char *gateway_url;
    const char *gateway_authority;
    bool tls;
    const char *ca_file;   /* absolute; NULL without a private authority */
    const char *principal; /* NULL if the daemon has none, and then so is `secret` */
    const char *secret;
    const char *storage_url; /* NULL if the caller may see no S3 storage */
    const char *endpoint;    /* the storage's; NULL for AWS */
    const char *region;      /* the storage's; may be NULL */
    const char *folder;      /* absolute: where files go */
    const char *catalog;     /* for the Unity and Iceberg routes */
};

struct recipe {
    json_t *settings; /* in the order to print; only format_json takes more than strings */
    json_t *notes;    /* these three are arrays of strings */
    json_t *files;    /* those that were written */
    json_t *commands; /* for a POSIX shell, to run before the engine starts */
};

struct recipe recipe_new(void);
void recipe_done(struct recipe *recipe);
void recipe_note(struct recipe *recipe, const char *format, ...) PRINTF_LIKE(2, 3);

/* What the recipes share. */
const char *recipe_secret(const struct recipe_facts *facts);
void recipe_trust_through_environment(struct recipe *recipe, const struct recipe_facts *facts);
void recipe_aim_spark_at_gateway(struct recipe *recipe, const struct recipe_facts *facts);

typedef int recipe_fn(struct recipe *recipe, const struct recipe_facts *facts, struct error *err);
recipe_fn recipe_spark_jar, recipe_spark_gateway, recipe_spark_dynamodb, recipe_delta_rs_gateway,
    recipe_delta_rs_dynamodb, recipe_duckdb_gateway, recipe_trino, recipe_flink;
recipe_fn recipe_spark_unity, recipe_delta_rs_unity, recipe_polars_unity, recipe_duckdb_unity;
recipe_fn recipe_iceberg, recipe_duckdb_iceberg, recipe_sharing;

/* Each appends a whole document. */
typedef void recipe_format_fn(struct buf *out, json_t *settings);
recipe_format_fn format_spark_defaults, format_properties, format_json, format_duckdb_secret,
    format_duckdb_unity, format_duckdb_iceberg, format_hadoop_xml;

/* These append `text` as one word: for a POSIX shell, and for Spark's lists of JVM options. */
void quote_for_shell(struct buf *out, const char *text);
void quote_java_option(struct buf *out, const char *text);
