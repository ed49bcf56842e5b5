/* What a request names: a bucket, and a key in it. A key is only accepted in a spelling that no
 * store could take for another key, since grants and the commit rules go by the spelling. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/error.h"

#define KEY_BYTES_MAX 1024

/* `{0}` is an empty one. After a failure, target_done() still follows. */
struct target {
    char *bucket;   /* "" for the service itself */
    char *key;      /* decoded; "" for the bucket itself; a folder marker keeps its slash */
    char *location; /* NULL for the service itself */
    /* Set by target_check_change() if the key is a commit's. */
    char *table;
    int64_t version;
};

/* From `/bucket/key` as sent, decoding it once. */
int target_parse_path(struct target *target, const char *raw_path, struct error *err);
/* From the value of x-amz-copy-source. */
int target_parse_copy_source(struct target *target, const char *header, struct error *err);
int target_from_key(struct target *target, const char *bucket, const char *key, struct error *err);
/* The folder that holds all that a listing of `prefix` can show: `t` also matches `t2/x`. */
int target_from_prefix(struct target *target, const char *bucket, const char *prefix,
                       struct error *err);

/* For a key about to be written or deleted. Notes whether it is a commit's, and refuses one that
 * would treat a commit's key as a folder, which on some stores hides or blocks the commit. */
int target_check_change(struct target *target, bool *ret_canonical, struct error *err);

void target_done(struct target *target);
