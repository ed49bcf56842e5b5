#include "daemon/fronts/unity/routes.h"

#include "daemon/fronts/unity/unity.h"

/* Room for tens of thousands of columns, each of which the classic routes spell three times. */
#define TABLE_BYTES_MAX (16 * MIB)
#define SMALL_BYTES_MAX (64 * KIB)

#define DELTA_SCHEMA "/delta/v1/catalogs/{catalog}/schemas/{schema}"
#define DELTA_TABLE DELTA_SCHEMA "/tables/{table}"

static const struct api_route table[] = {
    /* The classic routes. */
    {"GET", "/tables/{name}", ACCESS_READ_TABLE, 0, unity_get_table, "read", EFFECT_NONE},
    {"PATCH", "/tables/{name}", ACCESS_WRITE_TABLE, SMALL_BYTES_MAX, unity_patch_table, "rename",
     EFFECT_CHANGE},
    {"DELETE", "/tables/{name}", ACCESS_WRITE_TABLE, 0, unity_drop_table, "drop", EFFECT_CHANGE},
    {"GET", "/tables", ACCESS_PRINCIPAL, 0, unity_list_tables, "read", EFFECT_NONE},
    {"POST", "/tables", ACCESS_PRINCIPAL, TABLE_BYTES_MAX, unity_post_table, "create",
     EFFECT_CHANGE},
    {"GET", "/table-summaries", ACCESS_PRINCIPAL, 0, unity_list_summaries, "read", EFFECT_NONE},
    {"POST", "/staging-tables", ACCESS_PRINCIPAL, SMALL_BYTES_MAX, unity_post_staging, "stage",
     EFFECT_CHANGE},
    {"GET", "/metastore_summary", ACCESS_PRINCIPAL, 0, unity_get_metastore, "read", EFFECT_NONE},
    {"GET", "/catalogs", ACCESS_PRINCIPAL, 0, unity_list_catalogs, "read", EFFECT_NONE},
    {"POST", "/catalogs", ACCESS_PRINCIPAL, SMALL_BYTES_MAX, unity_create_catalog, "create_catalog",
     EFFECT_CHANGE},
    {"GET", "/catalogs/{name}", ACCESS_PRINCIPAL, 0, unity_get_namespace, "read", EFFECT_NONE},
    {"PATCH", "/catalogs/{name}", ACCESS_PRINCIPAL, SMALL_BYTES_MAX, unity_update_namespace,
     "update_catalog", EFFECT_CHANGE},
    {"DELETE", "/catalogs/{name}", ACCESS_PRINCIPAL, 0, unity_drop_namespace, "drop_catalog",
     EFFECT_CHANGE},
    {"GET", "/schemas", ACCESS_PRINCIPAL, 0, unity_list_schemas, "read", EFFECT_NONE},
    {"POST", "/schemas", ACCESS_PRINCIPAL, SMALL_BYTES_MAX, unity_create_schema, "create_schema",
     EFFECT_CHANGE},
    {"GET", "/schemas/{name}", ACCESS_PRINCIPAL, 0, unity_get_namespace, "read", EFFECT_NONE},
    {"PATCH", "/schemas/{name}", ACCESS_PRINCIPAL, SMALL_BYTES_MAX, unity_update_namespace,
     "update_schema", EFFECT_CHANGE},
    {"DELETE", "/schemas/{name}", ACCESS_PRINCIPAL, 0, unity_drop_namespace, "drop_schema",
     EFFECT_CHANGE},

    /* Commits, and /delta/v1. */
    {"GET", "/delta/preview/commits", ACCESS_PRINCIPAL, SMALL_BYTES_MAX, get_preview_commits,
     "read", EFFECT_NONE},
    {"POST", "/delta/preview/commits", ACCESS_PRINCIPAL, TABLE_BYTES_MAX, post_preview_commit,
     "commit", EFFECT_COMMIT},
    {"GET", "/delta/v1/config", ACCESS_PRINCIPAL, 0, get_delta_config, "read", EFFECT_NONE},
    {"POST", DELTA_SCHEMA "/staging-tables", ACCESS_PRINCIPAL, SMALL_BYTES_MAX, post_delta_staging,
     "stage", EFFECT_CHANGE},
    {"POST", DELTA_SCHEMA "/tables", ACCESS_PRINCIPAL, TABLE_BYTES_MAX, post_delta_table, "create",
     EFFECT_CHANGE},
    {"GET", DELTA_TABLE, ACCESS_READ_TABLE, 0, get_delta_table, "read", EFFECT_NONE},
    {"HEAD", DELTA_TABLE, ACCESS_READ_TABLE, 0, head_delta_table, "read", EFFECT_NONE},
    {"POST", DELTA_TABLE, ACCESS_WRITE_TABLE, TABLE_BYTES_MAX, post_delta_update, "commit",
     EFFECT_COMMIT},
    {"DELETE", DELTA_TABLE, ACCESS_WRITE_TABLE, 0, delete_delta_table, "drop", EFFECT_CHANGE},
    {"POST", DELTA_TABLE "/rename", ACCESS_WRITE_TABLE, SMALL_BYTES_MAX, post_delta_rename,
     "rename", EFFECT_CHANGE},
    {"POST", DELTA_TABLE "/metrics", ACCESS_WRITE_TABLE, SMALL_BYTES_MAX, post_delta_metrics,
     "report", EFFECT_NONE},

    /* Credentials. */
    {"POST", "/temporary-table-credentials", ACCESS_PRINCIPAL, SMALL_BYTES_MAX,
     unity_post_table_credentials, "vend", EFFECT_WRITE},
    {"POST", "/temporary-path-credentials", ACCESS_PRINCIPAL, SMALL_BYTES_MAX,
     unity_post_path_credentials, "vend", EFFECT_WRITE},
    {"GET", "/delta/v1/catalogs/{catalog}/schemas/{schema}/tables/{table}/credentials",
     ACCESS_READ_TABLE, 0, delta_get_table_credentials, "vend", EFFECT_WRITE},
    {"GET", "/delta/v1/staging-tables/{id}/credentials", ACCESS_PRINCIPAL, 0,
     delta_get_staging_credentials, "vend", EFFECT_WRITE},
    {"GET", "/delta/v1/temporary-path-credentials", ACCESS_PRINCIPAL, 0, delta_get_path_credentials,
     "vend", EFFECT_WRITE},

    {0},
};

const struct api unity_api = {"Unity Catalog", UNITY_PREFIX, table, "unity", unity_describe_error};
