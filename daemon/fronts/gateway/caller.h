/* Who sent a request: anybody, a principal, or the holder of a vended key. */
#pragma once

#include "daemon/fronts/gateway/call.h"

/* Sets `call->principal`, and `call->authenticated` once that is proved. */
int caller_authenticate(struct s3_call *call, struct error *err);
