/* Questions about buckets, answered from the configuration. Each is a call_step_fn. */
#pragma once

#include "daemon/fronts/gateway/call.h"

void bucket_list(struct call *call);
void bucket_head(struct call *call);
void bucket_location(struct call *call);
void bucket_create(struct call *call);
