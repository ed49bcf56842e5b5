/* Passes a request on to the store, and its reply back. Each of these is a s3_call_step_fn. */
#pragma once

#include "daemon/fronts/gateway/call.h"

/* For a request without a body and a reply of bounded size. */
void relay_request(struct s3_call *call);
/* The same, with `call->body`. */
void relay_with_body(struct s3_call *call);
/* PutObject and UploadPart. The store gets the last byte only once the body has been verified. */
void relay_upload(struct s3_call *call);
void relay_download(struct s3_call *call);

/* Answers with the reply of the call's transfer, which has ended. */
void relay_reply(struct s3_call *call);
