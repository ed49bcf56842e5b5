/* The Unity Catalog front. */
#pragma once

#include "daemon/fronts/api/call.h"

#define UNITY_PREFIX "/api/2.1/unity-catalog"

extern const struct api unity_api;
