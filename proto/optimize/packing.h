/* Chooses the files that OPTIMIZE or purge rewrites, and packs them into bins.
 *
 * Every bin leaves fewer files, fewer deleted rows or fewer unordered files than it takes, so to
 * pack and rewrite again and again comes to an end. */
#pragma once

#include "lib/map.h"
#include "proto/optimize/clustering.h"
#include "proto/optimize/input_file.h"
#include "proto/snapshot_state.h"

#define BIN_FILES_MAX 10000
#define TARGET_BYTES_DEFAULT ((int64_t)256 << 20)

struct candidate {
    struct live_entry entry; /* without its body */
    size_t partition;        /* its place in the packing's `partitions` */
    int64_t modified_ms;
    size_t arrival;
    bool must_go; /* it is worth rewriting even alone */
    enum file_order order;
    const struct cube *cube; /* of ORDER_WANTED */
};

enum bin_kind {
    BIN_MERGED,    /* rows keep their order */
    BIN_CLUSTERED, /* they become a new cube */
    BIN_IN_PLACE,  /* one clustered file, which keeps its order and its marks */
};

struct packed_bin {
    enum bin_kind kind;
    const struct candidate *files;
    size_t count;
    int64_t bytes;
};

/* The caller sets the first four, which must outlive it, and zeroes the rest. */
struct packing {
    const struct snapshot *snapshot;
    const struct clustering *clustering;
    int64_t target_bytes;
    bool purges; /* every file offered must go */

    json_t *partitions; /* the `partitionValues` of each */
    json_t *partition_places;
    struct map cubes;
    struct candidate *files;
    size_t file_count, file_capacity;
    struct packed_bin *bins; /* the largest first */
    size_t bin_count, bin_capacity;
};

/* `asked` if it is not 0, else the table's property, else the default. */
int packing_target(const struct table_config *config, int64_t asked, int64_t *ret_bytes,
                   struct error *err);

/* Offers a live file, unpacked. Fails if it is wanted but cannot be rewritten, with the reason. */
int packing_offer(struct packing *packing, const struct live_entry *file, struct error *err);
/* Makes the bins. */
void packing_finish(struct packing *packing);
void packing_done(struct packing *packing);

/* Fails, with the reason, on a file that no commit of deltad's could replace. */
int packing_check_file(const struct snapshot *snapshot, const struct live_entry *file,
                       struct error *err);

/* The body of the add action of one of its files, which the caller releases. */
json_t *packed_bin_add(const struct packed_bin *bin, size_t index);
struct input_files packed_bin_inputs(const struct packed_bin *bin);
/* Whether `now` has all of the bin's files, with the same deletion vectors and row ids. */
bool packed_bin_is_live(const struct packed_bin *bin, const struct snapshot *now);
