/* Sends a file, or the range of it that the request asks for, a piece at a time. */
#pragma once

#include "daemon/fronts/call.h"

/* A handler for GET and HEAD of the file at `location` in `storage`. It authorizes nothing. */
int download_start(struct front_call *call, struct error *err);
