/* The Unity Catalog front's route table and its handlers. */
#pragma once

#include "daemon/fronts/unity/call.h"

/* Ends with a row of zeros. */
extern const struct unity_route unity_routes[];

/* The classic routes. */

/* Commits, and /delta/v1. */

/* Credentials. */
