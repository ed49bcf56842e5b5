/* The Iceberg front's handlers. The slots of a path are the catalog, the schema and the table. */
#pragma once

#include "daemon/fronts/iceberg/iceberg.h"

/* The routes as the configuration names them to clients. */
json_t *iceberg_endpoints(void);

/* namespaces.c */
call_handler iceberg_get_config, iceberg_list_namespaces, iceberg_get_namespace,
    iceberg_head_namespace, iceberg_list_tables;
/* tables.c */
call_handler iceberg_load_table, iceberg_acknowledge, iceberg_get_credentials;

/* errors.c */
extern const struct error_kind iceberg_no_warehouse, iceberg_no_namespace;
json_t *iceberg_describe_error(const struct front_call *call, const struct error *err,
                               unsigned *status);
