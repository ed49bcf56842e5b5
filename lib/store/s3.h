/* The `s3://` driver. */
#pragma once

#include "lib/store/store.h"

enum s3_addressing {
    S3_ADDRESSING_AUTO, /* the path with an endpoint or a dotted bucket, else the host */
    S3_ADDRESSING_PATH,
    S3_ADDRESSING_VIRTUAL,
};

struct s3_options {
    char *endpoint; /* http(s)://host[:port]; NULL for AWS */
    char *region;   /* NULL: AWS_REGION, AWS_DEFAULT_REGION, the profile's, then us-east-1 */
    enum s3_addressing addressing;
    char *ca_file;       /* NULL for the system's certificates */
    char *access_key_id; /* NULL for the AWS credential chain */
    char *secret_access_key;
    char *session_token;
    int64_t timeout_ms; /* how long a call may go on retrying, or a transfer stand still */
};

/* `root` is an `s3://` location. It copies the options and makes no request. */
int s3_store_new(const char *root, const struct s3_options *options, struct store **ret_store,
                 struct error *err);
