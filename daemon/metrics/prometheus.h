/* The daemon's numbers in Prometheus's text format. No label names a table or a principal. */
#pragma once

#include "daemon/services.h"
#include "lib/buf.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* For the loop thread. */
void prometheus_write(const struct services *services, struct buf *out);
