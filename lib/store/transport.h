/* Blocking HTTP exchanges over reusable connections. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/buf.h"
#include "lib/error.h"

/* A libcurl handle with the sockets that it keeps open. One thread at a time uses it. */
struct channel {
    CURL *curl;
    CURLM *multi;
};

struct channel *channel_new(void);
void channel_free(struct channel *channel);
DEFINE_CLEANUP(struct channel *, channel_free)

/* Sets what all our requests share. `ca_file` is NULL for the system's certificates. */
void transport_configure(CURL *curl, const char *method, const char *url, const char *ca_file,
                         int64_t connect_timeout_ms);

/* Adds `name: value` to *headers. Fails with ERR_INVALID_ARGUMENT if either would break the line.
 */
int transport_add_header(struct curl_slist **headers, const char *name, const char *value,
                         struct error *err);
DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

struct exchange {
    const void *body;
    size_t body_length;
    /* No request is sent after this time of the steady clock. The exchange fails once it has stood
     * still for as long as was left at its start. */
    int64_t deadline_ms;
    struct buf *reply;      /* the reply's body is appended, whatever its status */
    size_t reply_bytes_max; /* more is ERR_TOO_LARGE */

    long status;
    /* How often the request went out: libcurl repeats it when a reused connection dies. */
    unsigned sends;
};

/* Runs the request that `channel->curl` is configured for. Any complete reply is a success. A
 * certificate that is not trusted is ERR_STORE_REFUSED, other faults ERR_STORE_UNAVAILABLE. */
int channel_exchange(struct channel *channel, struct exchange *exchange, struct error *err);

/* A header of the last reply, or NULL. It lasts until the next call on the channel. */
const char *channel_header(struct channel *channel, const char *name);

/* Overwrites each occurrence of `secret`, which may be NULL, in text that a server sent. */
void mask_secret(char *text, const char *secret);
