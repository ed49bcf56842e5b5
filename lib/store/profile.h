/* The AWS shared files, ~/.aws/credentials and ~/.aws/config, and the AWS variables. */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"
#include "lib/map.h"

/* An environment variable, or NULL if it is unset or empty. */
const char *aws_variable(const char *name);

/* Appends a small file of settings or secrets. ERR_NOT_FOUND if it is absent, else
 * ERR_STORE_REFUSED. */
int aws_read_file(const char *path, struct buf *out, struct error *err);

struct profile {
    const char *name;
    bool found;
    struct map settings;
};

/* Reads the profile that AWS_PROFILE names, or `default`, into an empty `profile`. Where both files
 * have a setting, the credentials file wins. A file that is absent is empty. */
int profile_load(struct profile *profile, struct error *err);
/* NULL if it is unset or empty. */
const char *profile_get(const struct profile *profile, const char *key);
void profile_done(struct profile *profile);
