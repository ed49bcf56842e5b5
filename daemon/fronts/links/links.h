/* The route that serves the links of link.h. */
#pragma once

#include "daemon/fronts/api/call.h"

extern const struct api links_api;

/* The body of a refusal, in Delta Sharing's shape. */
json_t *links_describe_error(const struct front_call *call, const struct error *err,
                             unsigned *status);
