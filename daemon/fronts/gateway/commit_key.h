/* Writes to a commit's key. However the bytes arrive, they go to the sequencer, and the store never
 * sees the request. */
#pragma once

#include "daemon/fronts/gateway/call.h"

/* Refuses what the sequencer could not honour. */
int commit_key_check(const struct s3_call *call, struct error *err);

/* Publishes `call->body` with the user metadata among `headers`, and then calls `next` with the
 * outcome in `call->err` and `call->etag`. A write id in the metadata replaces `token`. */
void commit_key_publish(struct s3_call *call, const struct header_list *headers, const char *token,
                        s3_call_step_fn *next);

/* Reads `key` of `call->storage` whole, then calls `next`, as s3_call_fetch() does. */
void commit_key_read(struct s3_call *call, const char *key, const struct header_list *conditions,
                     s3_call_step_fn *next);

/* Appends `<ETag>`. */
void commit_key_append_etag(const struct s3_call *call, struct buf *out);

void commit_key_put(struct s3_call *call);
void commit_key_copy(struct s3_call *call);
