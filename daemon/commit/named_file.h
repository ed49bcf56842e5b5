/* Reads a commit that a request names instead of carrying: a temporary or a staged file. Such a
 * request is small, so the HTTP server's budget for bodies does not bound the memory; this does. */
#pragma once

#include "lib/store/store.h"

/* Blocks. Takes `url`. After a failure too, *reserved_bytes goes to named_file_release() once the
 * bytes are no longer held. */
int named_file_read(struct store *store, char *url, struct buf *ret_bytes, size_t *reserved_bytes,
                    struct error *err);
/* Sets *reserved_bytes to 0. */
void named_file_release(size_t *reserved_bytes);
