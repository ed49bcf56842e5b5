/* One S3 request on its way through the gateway. Every function that takes a call without an error
 * parameter takes charge of it: the call ends in exactly one reply, which frees it. */
#pragma once

#include "daemon/audit/trace.h"
#include "daemon/fronts/gateway/operation.h"
#include "daemon/fronts/gateway/payload.h"
#include "daemon/fronts/gateway/s3_error.h"
#include "daemon/fronts/gateway/transfer.h"
#include "daemon/services.h"
#include "daemon/storage/storage.h"
#include "daemon/vending.h"
#include "lib/random.h"
#include "lib/xml.h"

#define S3_XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
#define S3_XML_NAMESPACE " xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\""
#define REQUEST_XML_BYTES_MAX (8 * MIB)

struct gateway {
    const struct services *services;
    struct transfers *transfers;
    size_t calls;
    bool closed; /* it is freed with its last call */
};

struct s3_call;
typedef void s3_call_step_fn(struct s3_call *call);

struct s3_call {
    struct gateway *gateway;
    const struct services *services;
    struct http_exchange *exchange;
    struct trace trace;
    const struct principal *principal;
    bool authenticated;        /* the caller has proved to be that principal */
    struct key_holder *holder; /* with a vended key; the principal is then its */
    const struct operation *operation;
    struct signature signature;
    struct payload payload;
    struct buf body; /* once read whole: decoded and verified */

    struct target target;
    struct storage *storage;
    struct target source; /* of a copy */
    struct storage *source_storage;

    /* What the store is to be sent. */
    struct uri_query query;
    struct header_list headers;
    char *staged_key; /* in place of the target's, for a commit's multipart upload */
    struct uuid_text staging_id;
    struct transfer *transfer;

    struct {
        struct chunked_encoder encoder;
        char last_byte;
        bool verified;
    } upload;
    bool streams_reply;
    struct bulk_delete *bulk;

    s3_call_step_fn *next;
    struct error err; /* from a lane, or the outcome of a commit; no error while `kind` is NULL */
    char etag[STORE_ETAG_BYTES_MAX]; /* of a commit */
};

struct s3_call *s3_call_new(struct gateway *gateway, struct http_exchange *exchange);
/* For a call whose reply has been made in another way. */
void s3_call_free(struct s3_call *call);
/* Frees the gateway if it is closed and has no calls. */
void gateway_collect(struct gateway *gateway);

void s3_call_fail(struct s3_call *call, const struct error *err);
void s3_call_refuse(struct s3_call *call, const struct error_kind *kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
void s3_call_reply_error(struct s3_call *call, unsigned status, const char *code,
                         const char *message);
/* Replies 200 with the bytes of `content`, which it takes, inside an element called `root`. */
void s3_call_reply_xml(struct s3_call *call, const char *root, struct buf *content);

/* The s3:// storage that holds `target`. */
int s3_call_find_storage(const struct s3_call *call, const struct target *target,
                         struct storage **ret_storage, struct error *err);

/* Each of these goes on with `next`, or fails the call. */

/* Fills `call->body`. */
void s3_call_read_body(struct s3_call *call, size_t bytes_max, s3_call_step_fn *next);
/* Sees to it that requests to `call->storage` can be signed. */
void s3_call_await_credentials(struct s3_call *call, s3_call_step_fn *next);

/* The call's own request as the store is to see it, without a body, for the caller to adjust. */
struct transfer_plan s3_call_plan(struct s3_call *call);
/* Replaces `call->transfer`. */
int s3_call_start_transfer(struct s3_call *call, const struct transfer_plan *plan,
                           struct error *err);
/* Calls `next` when the transfer has ended, whether it failed or not. */
void s3_call_fetch(struct s3_call *call, struct transfer_plan plan, s3_call_step_fn *next);
