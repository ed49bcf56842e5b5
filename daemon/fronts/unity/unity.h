/* The Unity Catalog front. It shares the API port with the REST front, which hands it requests. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/services.h"

#define UNITY_PREFIX "/api/2.1/unity-catalog"

bool unity_claims(const struct http_exchange *exchange);
/* As in struct http_front. */
void unity_handle(const struct services *services, struct http_exchange *exchange);
void unity_refuse(const struct services *services, struct http_exchange *exchange,
                  const struct error *err);
