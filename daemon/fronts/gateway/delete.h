/* DeleteObject and DeleteObjects. Each key passes deletion_check() before the store hears of it. */
#pragma once

#include "daemon/fronts/gateway/call.h"

#define DELETE_KEYS_MAX 1000

void delete_object(struct s3_call *call);
void delete_objects(struct s3_call *call);

void bulk_delete_free(struct bulk_delete *bulk);
