#include "daemon/fronts/unity/routes.h"

/* Room for tens of thousands of columns, each of which the classic routes spell three times. */
#define TABLE_BYTES_MAX (16 * MIB)
#define SMALL_BYTES_MAX (64 * KIB)

const struct unity_route unity_routes[] = {
    /* The classic routes. */

    /* Commits, and /delta/v1. */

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
