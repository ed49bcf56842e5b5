#include "daemon/maintenance/optimize/bin_shares.h"

/* A reader holds a part of each column's chunk, and a writer the parts of its upload. */
#define MEMORY_PER_WORKER (128 * MIB)

struct allowance allowance_divide(struct allowance whole, size_t wanted, unsigned *ret_workers)
{
    size_t most = MIN(whole.threads, whole.memory_bytes / MEMORY_PER_WORKER);
    unsigned workers = (unsigned)MAX(MIN(most, wanted), 1);

    *ret_workers = workers;
    return (struct allowance){(whole.threads + workers - 1) / workers,
                              whole.memory_bytes / workers};
}

struct bin_shares bin_shares_of(const struct bin *bin, struct allowance allowance)
{
    struct bin_shares shares = {0};
    double total = 0, passed = 0;

    shares.allowance = allowance_divide(allowance, bin->count, &shares.count);
    shares.bins = xcalloc(shares.count, sizeof(*shares.bins));
    for (size_t i = 0; i < bin->count; i++)
        total += (double)bin->files[i].size;
    for (size_t i = 0, share = 0; share < shares.count; share++) {
        double end = total * (double)(share + 1) / shares.count;
        bool is_last = share + 1 == shares.count;
        size_t first = i;

        while (i < bin->count && (is_last || passed + (double)bin->files[i].size / 2 < end))
            passed += (double)bin->files[i++].size;
        shares.bins[share] = (struct bin){bin->partition_values, bin->files + first, i - first, 0};
    }
    return shares;
}

void bin_shares_done(struct bin_shares *shares)
{
    free(shares->bins);
}
