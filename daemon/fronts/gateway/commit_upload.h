/* Multipart uploads to a commit's key. The store sees an upload to a scratch key,
 * `_deltad/uploads/<digest of the commit's location>.<staging id>`; completing it there, reading it
 * back and publishing the bytes is what the client knows as completion. The client's upload id is
 * `<staging id>.<the store's id>`, so deltad keeps nothing, and the upload outlives a restart. */
#pragma once

#include "daemon/fronts/gateway/call.h"

/* Points the call at the scratch key: a new one for CreateMultipartUpload, else the upload id's. */
int commit_upload_redirect(struct s3_call *call, struct error *err);

/* CreateMultipartUpload and ListParts, whose replies name the key and the upload. */
void commit_upload_describe(struct s3_call *call);
/* With `call->body` read. */
void commit_upload_complete(struct s3_call *call);
