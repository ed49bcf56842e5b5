/* A file system on top of S3 looks at the folders above a table before it makes or deletes one. A
 * vended key does not reach them, so the answers come from the key's own location: each is a folder
 * that holds the next. The store is not asked. */
#pragma once

#include "daemon/fronts/gateway/call.h"

bool parent_folder_is_asked(const struct s3_call *call);
void parent_folder_answer(struct s3_call *call);
