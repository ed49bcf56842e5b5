/* ALTER TABLE: properties, comments and added columns. */
#pragma once

#include "proto/snapshot.h"

/* Turns the changes `given`, as POST /v1/tables/{name}/alter takes them, into a request for
 * transaction_parse(), whose rules then judge it. The caller releases *ret_request. */
int alter_request(const struct snapshot *base, const json_t *given, json_t **ret_request,
                  struct error *err);
