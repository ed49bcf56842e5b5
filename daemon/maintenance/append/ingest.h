/* Appends an uploaded Parquet file to a table. For the loop thread; only workers read the file. */
#pragma once

#include "daemon/services.h"
#include "lib/json.h"

struct ingest;

struct ingest_order {
    const struct principal *principal;
    const char *name;            /* complete, see name.h */
    const char *idempotency_key; /* or NULL */
    bool merge_schema;
    bool create;
    int64_t size_bytes; /* or -1 if it is not known yet */

    /* More bytes are welcome. */
    void (*resume)(void *context);
    /* Called once, with `{version, files, rows}` or an error, and the ingest is gone. An error may
     * come before ingest_end(). */
    void (*done)(void *context, json_t *result, const struct error *err);
    void *context;
};

/* Authorizes the order, whose strings must last until `done`. None of these calls back before it
 * returns. */
int ingest_begin(const struct services *services, const struct ingest_order *order,
                 struct ingest **ret_ingest, struct error *err);
/* As spool_write() and spool_end(). */
bool ingest_write(struct ingest *ingest, const char *data, size_t length);
void ingest_end(struct ingest *ingest, const struct error *err);
