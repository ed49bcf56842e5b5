/* deltad's own record of a snapshot, from which the next is made without reading the manifests that
 * stay. It is an Avro file that no Iceberg reader opens. */
#pragma once

#include "lib/avro.h"
#include "proto/scan.h"

struct iceberg_totals {
    int64_t files, rows, bytes;
};

void iceberg_totals_add(struct iceberg_totals *totals, struct iceberg_totals more);

/* A manifest that has been written. */
struct iceberg_manifest {
    char *url;
    struct digest digest;
    struct iceberg_totals totals; /* of its data files */
    bool is_small;                /* less than half full */
    struct buf listing;           /* its record in a manifest list */
    struct buf filter;            /* a Bloom filter of its data files' URLs */
};

void iceberg_manifest_done(struct iceberg_manifest *manifest);

/* The same in every process. */
uint64_t iceberg_url_hash(struct span url);
void iceberg_manifest_set_filter(struct iceberg_manifest *manifest, const uint64_t *hashes,
                                 size_t count);
/* It errs for one in 2,000 of the files that the manifest lacks. */
bool iceberg_manifest_may_list(const struct iceberg_manifest *manifest, uint64_t hash);

/* `{0}` is an empty one. */
struct iceberg_index {
    json_t *state; /* an object */
    struct iceberg_manifest *manifests;
    size_t count, capacity;
};

void iceberg_index_done(struct iceberg_index *index);
/* Moves `manifest` in, and leaves it empty. */
void iceberg_index_add(struct iceberg_index *index, struct iceberg_manifest *manifest);
struct iceberg_totals iceberg_index_totals(const struct iceberg_index *index);

void iceberg_index_write(const struct iceberg_index *index, struct buf *out);
/* False if it is damaged. Either way, call iceberg_index_done(). */
bool iceberg_index_read(const struct buf *bytes, struct iceberg_index *index);
