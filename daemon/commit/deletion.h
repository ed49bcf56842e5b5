/* Who may delete a commit's file: an admin, or a writer when a checkpoint makes it needless. */
#pragma once

#include "daemon/services.h"

/* `refusals[i]` is NULL if `urls[i]` may be deleted, else why not. */
typedef void deletion_checked_fn(void *context, const struct error *const *refusals);

/* Authorizes the deletion of each location in `urls`, commit's file or not. `urls` must last until
 * `done`, which is called once, on the loop, perhaps before this returns. */
void deletion_check(const struct services *services, const struct principal *principal,
                    const char *const *urls, size_t count, deletion_checked_fn *done,
                    void *context);

/* Call this for each object once its deletion has been tried, whatever came of it. */
void deletion_attempted(const struct services *services, const char *url);
