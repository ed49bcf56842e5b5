/* Other people's APIs that share the API port with the REST front, which hands them their requests.
 * Each is a prefix, a table of routes and a shape of errors; api.c lists them. */
#pragma once

#include "daemon/fronts/api/call.h"

/* The API that the request is for, or NULL. */
const struct api *api_claiming(const struct http_exchange *exchange);
/* As in struct http_front. */
void api_handle(const struct api *api, const struct services *services,
                struct http_exchange *exchange);
void api_refuse(const struct api *api, const struct services *services,
                struct http_exchange *exchange, const struct error *err);
