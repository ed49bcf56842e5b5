/* Short-lived URLs, each for reading one file. None is stored: the URL spells out its terms, and is
 * signed under the daemon's secret and the grantor's. A link opens no more than its grantor may
 * read at the time of use. */
#pragma once

#include "daemon/fronts/call.h"

#define LINK_PREFIX "/delta-sharing/files"

/* For the files of one table. `{0}` is one that link_issuer_done() accepts. */
struct link_issuer {
    int64_t expires_ms; /* on the wall clock */
    char *table;        /* its location */
    char *before_path;
    char *after_path;
    struct digest key;
};

/* For a call whose principal is authorized on the table that `name` and `location` give. It fails
 * if the table has been dropped since, or if the request has no `Host` that a URL can hold. Loop
 * thread only; the issuer does not need the call afterwards. */
int link_issuer_init(struct link_issuer *issuer, const struct front_call *call, struct error *err);
void link_issuer_done(struct link_issuer *issuer);

/* Appends a URL, which needs no escaping in JSON, or fails with ERR_INVALID_ARGUMENT if `location`
 * can name no file in a storage. That is as in lib/location.h: not percent-encoded. Any thread may
 * call this. */
int link_append_location(const struct link_issuer *issuer, const char *location, struct buf *out,
                         struct error *err);

/* Checks the link of these decoded parts and the call's query, and that its grantor may still read
 * the file. Sets `principal`, and `location` to the file's. Fails with ERR_PERMISSION_DENIED, or
 * with a 503 while the catalog's names are in doubt. Loop thread only. */
int link_authorize(struct front_call *call, const char *table_id, const char *path,
                   struct error *err);
