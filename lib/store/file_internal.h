/* What the parts of the `file://` driver share. */
#pragma once

#include <errno.h>
#include <sys/stat.h>

#include "lib/store/driver.h"

static inline const char *file_path(const char *url)
{
    return url + strlen("file://");
}

/* Whether an errno says that nothing is, or could be, at a path. */
static inline bool means_absent(int number)
{
    return number == ENOENT || number == ENOTDIR || number == ENAMETOOLONG || number == ELOOP;
}

/* Fills `err` from errno and returns -1. */
int file_fail(const char *action, struct error *err);
struct store_info file_info(const struct stat *status);

int file_list(struct store *store, const struct store_listing *listing, struct error *err);
