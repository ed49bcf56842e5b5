/* The Unity Catalog front's handlers. */
#pragma once

#include "daemon/fronts/api/call.h"

/* In errors.c, whose table says what each kind of error is called in each family of routes. */
json_t *unity_describe_error(const struct front_call *call, const struct error *err,
                             unsigned *status);

/* namespaces.c */
call_handler unity_get_metastore, unity_list_catalogs, unity_list_schemas, unity_create_catalog,
    unity_create_schema, unity_get_namespace, unity_update_namespace, unity_drop_namespace;
/* tables.c */
call_handler unity_list_tables, unity_list_summaries, unity_get_table, unity_post_table,
    unity_patch_table, unity_drop_table, unity_post_staging;

/* commits.c */
call_handler get_preview_commits, post_preview_commit;
/* delta_tables.c */
call_handler get_delta_config, post_delta_staging, post_delta_table, get_delta_table,
    head_delta_table, delete_delta_table, post_delta_rename, post_delta_metrics;
/* delta_update.c */
call_handler post_delta_update;

/* Credentials. */
call_handler unity_post_table_credentials, unity_post_path_credentials;
call_handler delta_get_table_credentials, delta_get_staging_credentials, delta_get_path_credentials;
