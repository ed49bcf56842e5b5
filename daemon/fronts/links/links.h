/* The route that serves the links of link.h. */
#pragma once

#include "daemon/fronts/api/call.h"

extern const struct api links_api;
