/* What the parts of the `s3://` driver share. */
#pragma once

#include <pthread.h>

#include "lib/store/driver.h"
#include "lib/store/keyring.h"
#include "lib/store/transport.h"
#include "lib/xml.h"

#define S3_IDLE_CHANNELS_MAX 64
/* User metadata by which a multipart upload knows its own object. */
#define S3_UPLOAD_MARK_HEADER "x-amz-meta-deltad-upload"

struct s3_store {
    struct store store;
    char *bucket;
    char *bucket_location; /* s3://bucket */
    char *region;
    char *ca_file;
    int64_t timeout_ms;
    bool uses_tls;
    char *host; /* with the port, and with the bucket in virtual-host style */
    bool bucket_in_path;
    struct keyring *keyring;

    pthread_mutex_t channels_lock;
    struct channel *idle_channels[S3_IDLE_CHANNELS_MAX];
    size_t idle_count;
};

extern const struct store_driver s3_driver;

static inline struct s3_store *s3_of(const struct store *store)
{
    return CONTAINER_OF(store, struct s3_store, store);
}

/* s3_request_prepare() with the given credentials. */
int s3_request_sign(const struct s3_store *s3, const struct credentials *credentials,
                    const struct s3_request *request, CURL *curl, struct curl_slist **ret_headers,
                    struct error *err);

/* One request, with its retries. */
struct s3_store_call {
    struct s3_request request; /* the payload's hash is filled in */
    const void *body;
    size_t body_length;
    struct buf *object;   /* where an object's bytes go; NULL if the reply is not an object */
    const char *document; /* the root element that a good reply has; NULL if it needs none */
    int64_t deadline_ms;  /* 0: the store's timeout from now */

    /* From the last attempt. */
    long status;
    struct xml_node *xml;
    char code[64];          /* S3's error code, or "" */
    struct store_info info; /* of the whole object; the size is -1 if the reply gave none */
    int64_t range_offset;   /* where a 206 starts; -1 if it did not say */
    char upload_mark[40];
    /* From all attempts: one may have taken effect without our hearing so. */
    bool unanswered;
};

/* Succeeds on a 2xx that holds no error. */
int s3_store_call_run(struct s3_store *s3, struct s3_store_call *call, struct error *err);
void s3_store_call_done(struct s3_store_call *call);

enum s3_verdict {
    S3_SUCCEEDED,
    S3_FAILED,
    S3_TRY_AGAIN,
    S3_RENEW_CREDENTIALS,
};

/* Reads a complete reply into `call`, and fills `err` unless it is a success. */
enum s3_verdict s3_reply_read(const struct s3_store *s3, const struct credentials *credentials,
                              struct channel *channel, const char *body, size_t length,
                              struct s3_store_call *call, struct error *err);
/* Copies an ETag without its quotes. `etag` may be NULL. */
void s3_set_etag(struct store_info *info, const char *etag);

int s3_put(struct store *store, struct store_write *write, struct error *err);
int s3_list(struct store *store, const struct store_listing *listing, struct error *err);
int s3_remove(struct store *store, const char *const *urls, size_t count, struct error *err);
int s3_get(struct store *store, const char *url, const struct store_range *range, struct buf *out,
           struct store_info *ret_info, struct error *err);
int s3_stat(struct store *store, const char *url, struct store_info *ret_info, struct error *err);
int s3_upload_begin(struct store *store, const char *url, struct store_upload **ret_upload,
                    struct error *err);
int s3_upload_write(struct store_upload *base, const void *data, size_t length, struct error *err);
int s3_upload_finish(struct store_upload *base, struct error *err);
void s3_upload_free(struct store_upload *base);
