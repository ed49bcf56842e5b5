/* The REST front, as `openapi.yaml` describes it. */
#pragma once

#include <stdio.h>

#include "daemon/http/server.h"
#include "daemon/services.h"

struct http_front rest_front(const struct services *services);

/* One route a line: its method, its path and the query parameters it takes. */
void rest_print_routes(FILE *out);
