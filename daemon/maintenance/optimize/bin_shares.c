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

static int64_t size_of(const json_t *add)
{
    return MAX(json_integer_value(json_object_get(add, "size")), 1);
}

struct bin_shares bin_shares_of(const struct bin *bin, struct allowance allowance)
{
    struct bin_shares shares = {0};
    double total = 0, passed = 0;
    size_t index;
    json_t *add;

    shares.allowance = allowance_divide(allowance, json_array_size(bin->adds), &shares.count);
    shares.bins = xcalloc(shares.count, sizeof(*shares.bins));
    for (unsigned i = 0; i < shares.count; i++)
        shares.bins[i] = (struct bin){bin->partition_values, json_array(), 0};
    json_array_foreach (bin->adds, index, add)
        total += (double)size_of(add);
    json_array_foreach (bin->adds, index, add) {
        double middle = passed + (double)size_of(add) / 2;
        size_t share = (size_t)(middle / total * shares.count);

        json_array_append(shares.bins[MIN(share, shares.count - 1)].adds, add);
        passed += (double)size_of(add);
    }
    return shares;
}

void bin_shares_done(struct bin_shares *shares)
{
    for (unsigned i = 0; i < shares->count; i++)
        json_decref(shares->bins[i].adds);
    free(shares->bins);
}
