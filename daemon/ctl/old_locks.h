/* Reads the DynamoDB table that arbitrated a Delta table's commits before deltad. */
#pragma once

#include "lib/error.h"
#include "lib/text.h"

struct lock_table {
    const char *name;
    const char *region;   /* NULL: AWS_REGION, AWS_DEFAULT_REGION or the profile's */
    const char *endpoint; /* NULL: AWS_ENDPOINT_URL_DYNAMODB, else AWS */
};

struct old_locks {
    int64_t entries;
    int64_t newest_version;      /* if there are entries */
    struct text_list incomplete; /* each as the URL of its commit, in the entry's own spelling */
};

/* Adds the entries for `location` under each way in which engines spell it, with credentials from
 * the AWS chain. `locks` starts as `{0}`. */
int old_locks_read(const struct lock_table *table, const char *location, struct old_locks *locks,
                   struct error *err);
void old_locks_done(struct old_locks *locks);
