#include "daemon/fronts/iceberg/routes.h"

/* A scan's report has its filter, which may list many values. */
#define REPORT_BYTES_MAX (4 * MIB)

/* The slots have the specification's names, by which clients know the routes. */
#define CATALOG "/v1/{prefix}"
#define NAMESPACE CATALOG "/namespaces/{namespace}"
#define TABLE NAMESPACE "/tables/{table}"

static const struct api_route table[] = {
    {"GET", "/v1/config", ACCESS_PRINCIPAL, 0, iceberg_get_config, "read", EFFECT_NONE},
    {"GET", CATALOG "/namespaces", ACCESS_PRINCIPAL, 0, iceberg_list_namespaces, "read",
     EFFECT_NONE},
    {"GET", NAMESPACE, ACCESS_PRINCIPAL, 0, iceberg_get_namespace, "read", EFFECT_NONE},
    {"HEAD", NAMESPACE, ACCESS_PRINCIPAL, 0, iceberg_head_namespace, "read", EFFECT_NONE},
    {"GET", NAMESPACE "/tables", ACCESS_PRINCIPAL, 0, iceberg_list_tables, "read", EFFECT_NONE},
    {"GET", TABLE, ACCESS_READ_TABLE, 0, iceberg_load_table, "read", EFFECT_NONE},
    {"HEAD", TABLE, ACCESS_READ_TABLE, 0, iceberg_acknowledge, "read", EFFECT_NONE},
    {"GET", TABLE "/credentials", ACCESS_READ_TABLE, 0, iceberg_get_credentials, "read",
     EFFECT_NONE},
    {"POST", TABLE "/metrics", ACCESS_READ_TABLE, REPORT_BYTES_MAX, iceberg_acknowledge, "read",
     EFFECT_NONE},
    {0},
};

const struct api iceberg_api = {"Iceberg", "/iceberg", table, "iceberg", iceberg_describe_error};

json_t *iceberg_endpoints(void)
{
    json_t *endpoints = json_array();

    for (const struct api_route *route = table; route->path; route++)
        if (text_after(route->path, CATALOG))
            json_array_append_new(endpoints, json_sprintf("%s %s", route->method, route->path));
    return endpoints;
}
