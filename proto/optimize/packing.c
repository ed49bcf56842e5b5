#include "proto/optimize/packing.h"

#include <ctype.h>
#include <strings.h>

#include "proto/row_tracking.h"
#include "proto/vector_file.h"

#define PROPERTY_TARGET_SIZE "delta.targetFileSize"
/* The input that is sorted together. Uncompressed, it has to fit on the local disk. */
#define CUBE_BYTES ((int64_t)4 << 30)
/* A partition's small cubes are left alone until there are this many. */
#define SMALL_CUBES_MIN 4
/* A file is rewritten, whatever its size, if more than one row in so many is deleted. */
#define ROWS_PER_DELETED_ROW 20

struct cube {
    size_t partition;
    int64_t bytes;
};

/* As Spark reads a size: the units are powers of 1024, and their `b` is optional. */
static bool parse_size(const char *text, int64_t *ret_bytes)
{
    static const char units[] = "kmgt";
    size_t length = strspn(text, "0123456789");
    CLEANUP(freep) char *digits = xmemdup(text, length);
    const char *rest = text + length + strspn(text + length, " ");
    const char *unit = *rest ? strchr(units, tolower((unsigned char)*rest)) : NULL;
    int64_t scale = unit ? INT64_C(1) << (10 * (unit - units + 1)) : 1;

    rest += unit != NULL;
    return (*rest == '\0' || strcasecmp(rest, "b") == 0) && text_to_int64(digits, ret_bytes) &&
           !__builtin_mul_overflow(*ret_bytes, scale, ret_bytes) && *ret_bytes > 0;
}

int packing_target(const struct table_config *config, int64_t asked, int64_t *ret_bytes,
                   struct error *err)
{
    const char *text = json_get_text(config->properties, PROPERTY_TARGET_SIZE);
    int64_t bytes = asked > 0 ? asked : TARGET_BYTES_DEFAULT;

    if (asked == 0 && text && !parse_size(text, &bytes))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "the table's " PROPERTY_TARGET_SIZE " is '%.100s', not a size such as "
                         "104857600 or 100mb; mend it, or give 'target_size'",
                         text);
    *ret_bytes = bytes;
    return 0;
}

static int check_places(void *table, const struct action *add, struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct file_key vector;

    if (path_key(table, add->subject, &scratch).foreign)
        return error_set(err, ERR_INVALID_ARGUMENT, "it is outside the table's location");
    if (vector_file_key(table, add, &scratch, &vector) && vector.foreign)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "its deletion vector is outside the table's location");
    return path_check_confined(add->subject, err);
}

/* Each spelling is a partition of its own, since engines differ on which mean the same: a timestamp
 * without a zone is in Spark's session zone, and delta-rs tells an empty string from null. */
static int read_partition(const struct table_config *config, struct span add, json_t **ret_values,
                          struct error *err)
{
    struct span text = value_member(add, "partitionValues");
    json_auto_t *given = value_is_object(text) ? json_loadb(text.data, text.length, 0, NULL) : NULL;
    json_auto_t *values = json_object();

    /* A lenient reading would replace those, and so change the value in every row. */
    if (value_is_object(text) && !given)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "its 'partitionValues' have a NUL, or text that is not Unicode");
    for (size_t i = 0; i < config->partition_count; i++) {
        const char *key = config->partition_columns[i].physical_name;
        json_t *value = json_object_get(given, key);

        if (!json_is_string(value) && !json_is_null(value))
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "its 'partitionValues' have no string for '%.200s'", key);
        json_object_set(values, key, value);
    }
    if (partition_values_check(config->partition_columns, config->partition_count, values, err) < 0)
        return -1;
    *ret_values = TAKE(values);
    return 0;
}

static int check_file(const struct snapshot *snapshot, const struct live_entry *file,
                      json_t **ret_partition, struct error *err)
{
    if (actions_read_file(ACTION_ADD, file->body, check_places, snapshot->table, err) < 0)
        return -1;
    return read_partition(snapshot->config, file->body, ret_partition, err);
}

int packing_check_file(const struct snapshot *snapshot, const struct live_entry *file,
                       struct error *err)
{
    json_auto_t *partition = NULL;

    return check_file(snapshot, file, &partition, err);
}

static size_t place_partition(struct packing *packing, json_t *values)
{
    CLEANUP(buf_done) struct buf text = {0};

    if (!packing->partitions) {
        packing->partitions = json_array();
        packing->partition_places = json_object();
    }
    json_append(&text, values);

    const json_t *known = json_object_get(packing->partition_places, text.data);
    size_t place = json_array_size(packing->partitions);
    if (known)
        return (size_t)json_integer_value(known);
    json_object_set_new(packing->partition_places, text.data, json_integer((json_int_t)place));
    json_array_append(packing->partitions, values);
    return place;
}

static int64_t add_bytes(int64_t a, int64_t b)
{
    int64_t sum = 0;

    return __builtin_add_overflow(a, MAX(b, 0), &sum) ? INT64_MAX : sum;
}

static const struct cube *join_cube(struct packing *packing, const struct candidate *file,
                                    struct buf *id)
{
    buf_printf(id, "%zu", file->partition);

    struct cube *cube = map_get(&packing->cubes, id->data);
    if (!cube) {
        cube = xcalloc(1, sizeof(*cube));
        cube->partition = file->partition;
        map_put(&packing->cubes, id->data, cube);
    }
    cube->bytes = add_bytes(cube->bytes, file->entry.number);
    return cube;
}

static bool is_small(const struct packing *packing, int64_t bytes)
{
    return bytes <= packing->target_bytes / 2;
}

/* Snappy files shrink to about half in zstd, and a full bin's output should not be merged again. */
static bool is_worth_merging(const struct packing *packing, int64_t bytes)
{
    return bytes <= packing->target_bytes / 3;
}

static bool has_many_deleted_rows(const struct live_entry *file)
{
    int64_t deleted = 0;

    if (file->variant.length == 0)
        return false;
    value_to_int64(value_member(value_member(file->body, "deletionVector"), "cardinality"),
                   &deleted);
    return deleted > file->rows / (ROWS_PER_DELETED_ROW - 1);
}

static bool may_be_wanted(const struct packing *packing, const struct candidate *file)
{
    if (file->must_go)
        return true;
    if (packing->clustering->count > 0)
        return file->order != ORDER_OTHER_PROVIDER;
    return file->order == ORDER_NONE && is_worth_merging(packing, file->entry.number);
}

int packing_offer(struct packing *packing, const struct live_entry *file, struct error *err)
{
    CLEANUP(buf_done) struct buf cube = {0};
    json_auto_t *partition = NULL;
    struct candidate candidate = {
        .entry = live_entry_of(file->packed),
        .arrival = packing->file_count,
        .must_go = packing->purges || has_many_deleted_rows(file),
        .order = clustering_of_file(packing->clustering, file->body, &cube),
    };

    if (!may_be_wanted(packing, &candidate))
        return 0;
    if (check_file(packing->snapshot, file, &partition, err) < 0)
        return -1;
    candidate.partition = place_partition(packing, partition);
    value_to_int64(value_member(file->body, "modificationTime"), &candidate.modified_ms);
    if (candidate.order == ORDER_WANTED)
        candidate.cube = join_cube(packing, &candidate, &cube);
    packing->files = array_grow(packing->files, packing->file_count, &packing->file_capacity,
                                sizeof(*packing->files));
    packing->files[packing->file_count++] = candidate;
    return 0;
}

/* Takes out the files that are in the wanted order, but for those of small cubes that have piled
 * up, which from here on count as unordered. */
static void spare_cubes(struct packing *packing)
{
    CLEANUP(freep)
    size_t *small_cubes = xcalloc(json_array_size(packing->partitions) + 1, sizeof(*small_cubes));
    const struct cube *cube = NULL;
    size_t kept = 0;

    for (size_t cursor = 0; (cube = map_next(&packing->cubes, &cursor));)
        small_cubes[cube->partition] += is_small(packing, cube->bytes);
    for (size_t i = 0; i < packing->file_count; i++) {
        struct candidate file = packing->files[i];

        if (file.cube && is_small(packing, file.cube->bytes) &&
            small_cubes[file.partition] >= SMALL_CUBES_MIN)
            file.order = ORDER_NONE;
        if (file.order != ORDER_WANTED || file.must_go)
            packing->files[kept++] = file;
    }
    packing->file_count = kept;
}

static enum bin_kind kind_for(const struct packing *packing, const struct candidate *file)
{
    if (packing->clustering->count == 0)
        return file->order == ORDER_NONE ? BIN_MERGED : BIN_IN_PLACE;
    return file->order == ORDER_NONE || file->order == ORDER_OTHER_COLUMNS ? BIN_CLUSTERED
                                                                           : BIN_IN_PLACE;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Files of about the same age stay together, since their values tend to be close. */
static int compare_files(const void *left, const void *right, void *packing)
{
    const struct candidate *a = left, *b = right;

    if (a->partition != b->partition)
        return COMPARE(a->partition, b->partition);
    if (kind_for(packing, a) != kind_for(packing, b))
        return COMPARE(kind_for(packing, a), kind_for(packing, b));
    if (a->modified_ms != b->modified_ms)
        return COMPARE(a->modified_ms, b->modified_ms);
    return COMPARE(a->arrival, b->arrival);
}

static int compare_bins(const void *left, const void *right)
{
    const struct packed_bin *a = left, *b = right;

    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->files, b->files);
}

static bool has_room(const struct packing *packing, const struct packed_bin *bin,
                     const struct candidate *file)
{
    int64_t capacity =
        bin->kind == BIN_CLUSTERED ? MAX(CUBE_BYTES, packing->target_bytes) : packing->target_bytes;

    return bin->kind != BIN_IN_PLACE && bin->kind == kind_for(packing, file) &&
           bin->files->partition == file->partition && bin->count < BIN_FILES_MAX &&
           add_bytes(bin->bytes, file->entry.number) <= capacity;
}

void packing_finish(struct packing *packing)
{
    spare_cubes(packing);
    if (packing->file_count == 0)
        return;
    qsort_r(packing->files, packing->file_count, sizeof(*packing->files), compare_files, packing);
    for (size_t next = 0; next < packing->file_count;) {
        const struct candidate *first = &packing->files[next];
        struct packed_bin bin = {.kind = kind_for(packing, first), .files = first};

        do {
            bin.bytes = add_bytes(bin.bytes, packing->files[next++].entry.number);
            bin.count++;
        } while (next < packing->file_count && has_room(packing, &bin, &packing->files[next]));
        if (bin.count == 1 && bin.kind == BIN_MERGED && !first->must_go)
            continue;
        packing->bins = array_grow(packing->bins, packing->bin_count, &packing->bin_capacity,
                                   sizeof(*packing->bins));
        packing->bins[packing->bin_count++] = bin;
    }
    if (packing->bin_count > 0)
        qsort(packing->bins, packing->bin_count, sizeof(*packing->bins), compare_bins);
}

void packing_done(struct packing *packing)
{
    struct cube *cube = NULL;

    for (size_t cursor = 0; (cube = map_next(&packing->cubes, &cursor));)
        free(cube);
    map_done(&packing->cubes);
    json_decref(packing->partitions);
    json_decref(packing->partition_places);
    free(packing->files);
    free(packing->bins);
    *packing = (struct packing){0};
}

static json_t *parse_add(struct live_entry file, struct unpacker *unpacker)
{
    live_entry_unpack(&file, unpacker);
    return json_parse_lenient(file.body);
}

json_t *packed_bin_add(const struct packed_bin *bin, size_t index)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};

    return parse_add(bin->files[index].entry, &unpacker);
}

struct input_files packed_bin_inputs(const struct packed_bin *bin)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    struct input_files inputs = {0};

    for (size_t i = 0; i < bin->count; i++) {
        json_auto_t *add = parse_add(bin->files[i].entry, &unpacker);

        input_files_add(&inputs, add);
    }
    return inputs;
}

/* What a rewrite takes from an add, and what tells a file from an earlier one of its name. */
struct entry_marks {
    struct row_ids ids;
    int64_t modified_ms;
    json_t *partition_values;
};

static void entry_marks_done(struct entry_marks *marks)
{
    json_decref(marks->partition_values);
}

static struct entry_marks marks_of(const struct table_config *config, struct live_entry *file,
                                   struct unpacker *unpacker)
{
    struct error ignored;

    live_entry_unpack(file, unpacker);
    struct entry_marks marks = {.ids = row_ids_of(file->body)};

    value_to_int64(value_member(file->body, "modificationTime"), &marks.modified_ms);
    read_partition(config, file->body, &marks.partition_values, &ignored);
    return marks;
}

/* A path that was removed can come back in another partition, or with other rows. */
static bool is_same_file(const struct table_config *config, struct live_entry *a,
                         struct live_entry *b, struct unpacker *unpacker)
{
    CLEANUP(entry_marks_done) struct entry_marks before = marks_of(config, a, unpacker);
    CLEANUP(entry_marks_done) struct entry_marks after = marks_of(config, b, unpacker);

    return before.ids.base == after.ids.base &&
           before.ids.commit_version == after.ids.commit_version &&
           before.modified_ms == after.modified_ms &&
           json_equal(before.partition_values, after.partition_values);
}

bool packed_bin_is_live(const struct packed_bin *bin, const struct snapshot *now)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};

    for (size_t i = 0; i < bin->count; i++) {
        struct live_entry then = bin->files[i].entry;
        struct live_entry live;

        if (!live_set_find(&now->files, then.key, &live) ||
            !span_equal(live.variant, then.variant) || live.number != then.number ||
            (live.packed != then.packed && !is_same_file(now->config, &then, &live, &unpacker)))
            return false;
    }
    return true;
}
