/* A read-only Iceberg REST catalog: a warehouse is a catalog, and a namespace is a schema. */
#pragma once

#include "daemon/fronts/api/call.h"

extern const struct api iceberg_api;
