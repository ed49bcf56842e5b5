#include "daemon/fronts/sharing/sharing.h"

#include "daemon/fronts/links/links.h"

#define QUERY_BYTES_MAX (4 * MIB)

#define SHARE "/shares/{share}"
#define SCHEMA SHARE "/schemas/{schema}"
#define TABLE SCHEMA "/tables/{table}"

static const struct api_route sharing_routes[] = {
    {"GET", "/shares", ACCESS_PRINCIPAL, 0, sharing_list_shares, "read", EFFECT_NONE},
    {"GET", SHARE, ACCESS_PRINCIPAL, 0, sharing_get_share, "read", EFFECT_NONE},
    {"GET", SHARE "/schemas", ACCESS_PRINCIPAL, 0, sharing_list_schemas, "read", EFFECT_NONE},
    {"GET", SHARE "/all-tables", ACCESS_PRINCIPAL, 0, sharing_list_tables, "read", EFFECT_NONE},
    {"GET", SCHEMA "/tables", ACCESS_PRINCIPAL, 0, sharing_list_tables, "read", EFFECT_NONE},
    {"HEAD", TABLE, ACCESS_READ_TABLE, 0, sharing_get_version, "read", EFFECT_NONE},
    {"GET", TABLE "/version", ACCESS_READ_TABLE, 0, sharing_get_version, "read", EFFECT_NONE},
    {"GET", TABLE "/metadata", ACCESS_READ_TABLE, 0, sharing_get_metadata, "read", EFFECT_NONE},
    {"POST", TABLE "/query", ACCESS_READ_TABLE, QUERY_BYTES_MAX, sharing_post_query, "read",
     EFFECT_NONE},
    {"GET", TABLE "/changes", ACCESS_READ_TABLE, 0, sharing_get_changes, "read", EFFECT_NONE},
    {0},
};

const struct api sharing_api = {"Delta Sharing", "/delta-sharing", sharing_routes, "sharing",
                                links_describe_error};
