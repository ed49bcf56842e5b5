/* The Unity Catalog front's route table and its handlers. */
#pragma once

#include "daemon/fronts/unity/call.h"

/* Ends with a row of zeros. */
extern const struct unity_route unity_routes[];

/* The classic routes. */

/* Commits, and /delta/v1. */

/* Credentials. */
rest_handler unity_post_table_credentials, unity_post_path_credentials;
rest_handler delta_get_table_credentials, delta_get_staging_credentials, delta_get_path_credentials;
