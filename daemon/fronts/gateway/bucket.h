/* Questions about buckets, answered from the configuration. Each is a s3_call_step_fn. */
#pragma once

#include "daemon/fronts/gateway/call.h"

void bucket_list(struct s3_call *call);
void bucket_head(struct s3_call *call);
void bucket_location(struct s3_call *call);
void bucket_create(struct s3_call *call);
