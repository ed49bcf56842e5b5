/* Takes bytes on the loop, and writes them to a file in the data directory off it. */
#pragma once

#include "daemon/maintenance/jobs/jobs.h"

#define SPOOL_BYTES_MAX ((int64_t)8 << 30)

struct spool;

/* The caller takes the paths, and gives each to a job or to spool_discard(). */
struct spooled {
    char *path;
    char *twin_path; /* another name of the file, if one was asked for */
    struct digest digest;
};

struct spool_owner {
    /* There is room again. */
    void (*resume)(void *context);
    /* Called once, and the spool is gone. One of the two is NULL. A failure may come before
     * spool_end(), and leaves no file. */
    void (*done)(void *context, const struct spooled *spooled, const struct error *err);
    void *context;
};

/* Fails with ERR_TOO_LARGE. */
int spool_check_size(int64_t bytes, struct error *err);

/* None of these calls the owner before it returns. */
struct spool *spool_new(struct jobs *jobs, bool with_twin, const struct spool_owner *owner);
/* Takes all of `data`. False asks for no more until `resume`. */
bool spool_write(struct spool *spool, const char *data, size_t length);
/* The bytes are complete, or `err` says why they never will be. */
void spool_end(struct spool *spool, const struct error *err);

/* Removes the file and frees `path`, which may be NULL. */
void spool_discard(struct jobs *jobs, char *path);
