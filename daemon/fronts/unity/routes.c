#include "daemon/fronts/unity/routes.h"

/* Room for tens of thousands of columns, each of which the classic routes spell three times. */
#define TABLE_BYTES_MAX (16 * MIB)
#define SMALL_BYTES_MAX (64 * KIB)

const struct unity_route unity_routes[] = {
    /* The classic routes. */

    /* Commits, and /delta/v1. */

    /* Credentials. */

    {0},
};
