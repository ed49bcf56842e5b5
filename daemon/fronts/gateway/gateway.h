/* The S3 front: verifies SigV4, authorizes, signs again with the storage's credentials and streams.
 * Every write to a commit's key goes to the sequencer instead. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/services.h"

struct gateway;

struct gateway *gateway_new(const struct services *services);
struct http_front gateway_front(struct gateway *gateway);
/* Call it after http_server_free(), once every lane is idle, and while the services still stand. It
 * ends the transfers that remain. A commit or a deletion's check may still be answered afterwards.
 */
void gateway_free(struct gateway *gateway);
