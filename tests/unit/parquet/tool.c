/* Drives the Parquet reader and writer for tests/test_parquet*.py.
 *
 *     parquet_tool dump FILE                  the columns, then the rows
 *     parquet_tool scan FILE COLUMN...        reads columns on threads, and reports the cost
 *     parquet_tool mutate FILE SEED ROUNDS    reads damaged copies, and counts the refusals
 *     parquet_tool copy FILE TO CODEC MERGED [deltas]
 *                                             writes it anew, with MERGED row groups to each one
 *
 * With PARQUET_FAIL_READ=N, the source fails from its read number N on. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "lib/parallel.h"
#include "lib/text.h"
#include "tests/unit/parquet/copy.h"
#include "tests/unit/parquet/rows.h"

#define SCAN_THREADS 3
/* Damage can make a valid file of billions of nulls. */
#define MUTANT_BATCHES_MAX 1000

static int descriptor;
static bool logs_reads;
static atomic_llong reads_left = INT64_MAX;

static int64_t number(const char *text)
{
    int64_t value;

    if (!text_to_int64(text, &value))
        abort();
    return value;
}

/* From the file, or from `context` if there is one. */
static int read_source(const struct byte_source *source, int64_t offset, size_t length,
                       struct buf *out, struct error *err)
{
    if (offset < 0 || length == 0 || offset + (int64_t)length > source->size)
        abort();
    if (reads_left-- <= 0)
        return error_set(err, ERR_STORE_UNAVAILABLE, "the store is down");
    if (logs_reads)
        printf("read %" PRId64 " %zu\n", offset, length);
    if (source->context)
        memcpy(buf_reserve(out, length), (char *)source->context + offset, length);
    else if (pread(descriptor, buf_reserve(out, length), length, offset) != (ssize_t)length)
        abort();
    buf_commit(out, length);
    return 0;
}

static int dump(const struct byte_source *source, struct error *err)
{
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;

    if (parquet_open(source, &file, err) < 0)
        return -1;
    print_columns(file, stdout);
    return print_rows(file, stdout, err);
}

struct scan {
    struct parquet_reader *reader;
    const struct parquet_node *leaf;
    size_t batches_left;
    uint64_t values, uniform_slots;
    uint64_t sum; /* of the integers, or of each byte array's first and last bytes */
    int status;
    struct error err;
};

static void scan_column(void *context, size_t index)
{
    struct scan *scan = (struct scan *)context + index;
    enum parquet_type type = scan->leaf->type;
    bool has_bytes = type == PARQUET_BYTE_ARRAY || type == PARQUET_FIXED_LEN_BYTE_ARRAY;
    struct parquet_batch batch;

    while (scan->batches_left-- > 0 &&
           (scan->status = parquet_read(scan->reader, &batch, &scan->err)) > 0) {
        scan->values += batch.value_count;
        scan->uniform_slots += batch.uniform ? batch.count : 0;
        for (size_t i = 0; type == PARQUET_INT64 && i < batch.value_count; i++)
            scan->sum += (uint64_t)batch.values.int64s[i];
        for (size_t i = 0; has_bytes && i < batch.value_count; i++) {
            struct parquet_bytes value = batch.values.bytes[i];

            if (value.length > 0)
                scan->sum += (uint8_t)value.data[0] + (uint8_t)value.data[value.length - 1];
        }
    }
}

static int scan_row_group(const struct parquet_file *file, size_t group, char **columns,
                          size_t count, struct error *err)
{
    CLEANUP(freep) struct parquet_reader **readers = xcalloc(count + 1, sizeof(*readers));
    CLEANUP(freep) struct scan *scans = xcalloc(count + 1, sizeof(*scans));

    for (size_t i = 0; i < count; i++) {
        size_t column = (size_t)number(columns[i]);

        scans[i].reader = readers[i] = parquet_reader_new(file, group, column);
        scans[i].leaf = file->columns[column];
        scans[i].batches_left = SIZE_MAX;
    }

    int status = parquet_prefetch(readers, count + 1, err);

    if (status == 0)
        run_in_parallel(count, SCAN_THREADS, scan_column, scans);
    for (size_t i = 0; i < count; i++) {
        if (scans[i].status < 0) {
            *err = scans[i].err;
            status = -1;
        }
        printf("chunk %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", scans[i].values,
               scans[i].uniform_slots, scans[i].sum);
        parquet_reader_free(readers[i]);
    }
    return status;
}

static void print_peak_memory(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[256];

    if (!status)
        abort();
    while (fgets(line, sizeof(line), status))
        if (text_after(line, "VmHWM:"))
            printf("peak_kib %ld\n", strtol(text_after(line, "VmHWM:"), NULL, 10));
    fclose(status);
}

static int scan(const struct byte_source *source, char **columns, size_t count, struct error *err)
{
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;

    logs_reads = true;
    if (parquet_open(source, &file, err) < 0)
        return -1;
    for (size_t group = 0; group < file->row_group_count; group++)
        if (scan_row_group(file, group, columns, count, err) < 0)
            return -1;
    print_peak_memory();
    return 0;
}

static int copy(const struct byte_source *source, char **arguments, struct error *err)
{
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;
    struct parquet_writer_options options = {
        .codec = (enum parquet_codec)number(arguments[1]),
        .packs_deltas = text_equal(arguments[3], "deltas"),
    };

    if (parquet_open(source, &file, err) < 0 ||
        copy_file(file, arguments[0], options, (size_t)number(arguments[2]), err) < 0)
        return -1;
    print_peak_memory();
    return 0;
}

static void check_refusal(const struct byte_source *source, const struct error *err)
{
    if (err->kind != ERR_UNREADABLE_PARQUET || !text_after(err->message, source->name))
        abort();
}

static bool is_refused(const struct byte_source *source)
{
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;
    struct error err;
    bool refused = false;

    if (parquet_open(source, &file, &err) < 0) {
        check_refusal(source, &err);
        return true;
    }
    for (size_t group = 0; group < file->row_group_count; group++) {
        for (size_t column = 0; column < file->column_count; column++) {
            struct scan scan = {parquet_reader_new(file, group, column), file->columns[column],
                                .batches_left = MUTANT_BATCHES_MAX};

            scan_column(&scan, 0);
            parquet_reader_free(scan.reader);
            if (scan.status < 0)
                check_refusal(source, &scan.err);
            refused |= scan.status < 0;
        }
    }
    return refused;
}

static int mutate(const struct byte_source *original, int64_t seed, int64_t rounds,
                  struct error *err)
{
    static const unsigned char edges[] = {0x00, 0x01, 0x7f, 0x80, 0xff};
    unsigned short state[3] = {(unsigned short)seed, (unsigned short)(seed >> 16), 1};
    CLEANUP(buf_done) struct buf copy = {0};
    int64_t refusals = 0;

    for (int64_t round = 0; round < rounds; round++) {
        struct byte_source mutant = *original;

        buf_truncate(&copy, 0);
        if (read_source(original, 0, (size_t)original->size, &copy, err) < 0)
            return -1;
        mutant.context = copy.data;
        for (long edits = 1 + nrand48(state) % 3; edits > 0; edits--) {
            unsigned char *byte = (unsigned char *)copy.data + nrand48(state) % original->size;
            unsigned long choice = (unsigned long)nrand48(state);

            *byte = choice % 3 ? *byte ^ BIT(choice / 3 % 8) : edges[choice / 3 % sizeof(edges)];
        }
        refusals += is_refused(&mutant);
    }
    printf("%" PRId64 "\n", refusals);
    return 0;
}

int main(int argc, char **argv)
{
    const char *failing_read = getenv("PARQUET_FAIL_READ");
    struct error err;
    int status;

    if (argc < 3 || (descriptor = open(argv[2], O_RDONLY | O_CLOEXEC)) < 0)
        return 2;
    if (failing_read)
        reads_left = number(failing_read);

    struct byte_source source = {argv[2], lseek(descriptor, 0, SEEK_END), read_source, NULL};

    if (text_equal(argv[1], "dump"))
        status = dump(&source, &err);
    else if (text_equal(argv[1], "scan"))
        status = scan(&source, argv + 3, (size_t)argc - 3, &err);
    else if (text_equal(argv[1], "mutate") && argc == 5)
        status = mutate(&source, number(argv[3]), number(argv[4]), &err);
    else if (text_equal(argv[1], "copy") && argc >= 6)
        status = copy(&source, argv + 3, &err);
    else
        return 2;
    if (status < 0)
        fprintf(stderr, "%u %s %s\n", err.kind->status, err.kind->code, err.message);
    return status < 0 ? 3 : 0;
}
