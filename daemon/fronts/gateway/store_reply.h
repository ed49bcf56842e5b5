/* What a store's reply means. An error is never relayed as it came, because stores quote the
 * request in theirs, and with it the storage's key id, signature or token. */
#pragma once

#include "daemon/fronts/gateway/call.h"

struct store_fault {
    unsigned status;
    char code[64];
    struct error err; /* has a kind if the fault is the store's or ours, and not the client's */
};

/* Whether the call's transfer, which has ended, failed: on the way, by its status, or with an error
 * inside a 200. */
bool store_reply_failed(struct s3_call *call, struct store_fault *ret_fault);
/* From the `<Code>` and `<Message>` in `error`, which may be NULL. */
void store_fault_read(const struct s3_call *call, unsigned status, const struct xml_node *error,
                      struct store_fault *ret_fault);
void store_fault_reply(struct s3_call *call, const struct store_fault *fault);

/* Parses the body of a successful reply. */
int store_reply_parse(struct s3_call *call, struct xml_node **ret_root, struct error *err);
