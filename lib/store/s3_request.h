/* Signed requests to an `s3://` store, for callers that drive libcurl themselves. Only
 * s3_credentials_refresh() blocks; the rest may run on the event loop. Every `store` here comes
 * from s3_store_new(). */
#pragma once

#include <curl/curl.h>

#include "lib/sigv4.h"
#include "lib/store/store.h"

enum s3_freshness {
    S3_CREDENTIALS_FRESH,
    /* Usable, but start a refresh. After a refresh, good or bad, this is not said for a while. */
    S3_CREDENTIALS_AGEING,
    /* None yet, or expired: refresh before preparing a request. */
    S3_CREDENTIALS_MISSING,
};

enum s3_freshness s3_credentials_freshness(struct store *store);

/* Fetches credentials unless they are fresh; concurrent calls share one fetch. It succeeds if
 * usable credentials are held afterwards, even old ones. Blocks. */
int s3_credentials_refresh(struct store *store, struct error *err);

struct s3_request {
    const char *method;
    /* The decoded key in the store's bucket, sent exactly; "" for the bucket itself. It is not
     * checked against the store's root. */
    const char *key;
    const struct uri_query *query; /* decoded; or NULL */
    /* All are signed and sent. Leave out Host, Authorization, Content-Length, Expect, X-Amz-Date,
     * X-Amz-Content-Sha256 and X-Amz-Security-Token. */
    const struct sigv4_header *headers;
    size_t header_count;
    const char *payload_hash; /* hexadecimal or SIGV4_UNSIGNED_PAYLOAD; NULL without a body */
};

/* Sets on a new or reset `curl`: URL, method, signed headers, certificates, the connect timeout,
 * HTTP/1.1, no redirects, no `Expect`, no decoding of content. For PUT and POST it sets
 * CURLOPT_UPLOAD with a size of 0, so a caller with a body then sets CURLOPT_INFILESIZE_LARGE and
 * CURLOPT_READFUNCTION. The callbacks and any further timeout are the caller's, who frees
 * *ret_headers with curl_slist_free_all() after the transfer.
 *
 * Fails with ERR_STORE_UNAVAILABLE while credentials are missing, and with ERR_INVALID_ARGUMENT for
 * a header that would break its line. */
int s3_request_prepare(struct store *store, const struct s3_request *request, CURL *curl,
                       struct curl_slist **ret_headers, struct error *err);

/* Whether `store` is an `s3://` one. */
bool store_is_s3(const struct store *store);
const char *s3_bucket(const struct store *store);
/* The key of a location in the store's bucket: "" for the bucket itself, NULL if it is outside. */
const char *s3_key(const struct store *store, const char *location);
/* The `timeout_ms` of the store's options. */
int64_t s3_timeout_ms(const struct store *store);
