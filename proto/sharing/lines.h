/* The lines of a Delta Sharing reply, in either format. Each function appends one. */
#pragma once

#include "proto/path.h"
#include "proto/sharing/capabilities.h"
#include "proto/snapshot.h"

struct line_writer {
    const char *table; /* its location */
    enum response_format format;
    unsigned features; /* that the client reads */
    bool of_changes;   /* files are added and removed, rather than those of a snapshot */
    int64_t expires_ms;
    /* Appends a URL that needs no escapes in JSON. */
    int (*write_url)(void *context, struct file_key file, struct buf *out, struct error *err);
    void *context;

    /* Given with each file, unless the version is negative. */
    int64_t version;
    int64_t timestamp_ms;
};

/* `version` is left out if it is negative. */
void line_write_protocol(const struct line_writer *writer, const json_t *protocol, int64_t version,
                         struct buf *out);
/* `summary` adds the table's size, and may be NULL. */
void line_write_metadata(const struct line_writer *writer, const json_t *metadata, int64_t version,
                         const struct snapshot_summary *summary, struct buf *out);
/* For an add, remove or cdc. After a failure, `out` is as it was. */
int line_write_file(const struct line_writer *writer, const struct action *action, struct buf *out,
                    struct error *err);
/* Takes `fields`. */
void line_write_end(json_t *fields, struct buf *out);
