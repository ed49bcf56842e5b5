#include "lib/parquet/values.h"

/* How many bytes a value takes in a page, for the types where that is a fixed number. */
static size_t stored_size(const struct parquet_node *leaf)
{
    return leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY ? (size_t)leaf->type_length
                                                      : fixed_value_size(leaf->type);
}

static int too_few(struct error *err)
{
    return unreadable(err, "a page's values are damaged or fewer than it claims");
}

static struct parquet_bytes bytes_of(struct input in)
{
    return (struct parquet_bytes){(const char *)in.at, input_left(&in)};
}

static void point_at_fixed(const char *data, size_t length, size_t count, struct parquet_bytes *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (struct parquet_bytes){data + i * length, length};
}

static int decode_nothing(UNUSED struct values *values, UNUSED size_t count, UNUSED void *out,
                          struct error *err)
{
    return too_few(err);
}

static int decode_plain_booleans(struct values *values, size_t count, void *out, struct error *err)
{
    uint8_t *booleans = out;

    if ((values->position + count + 7) / 8 > input_left(&values->in))
        return too_few(err);
    for (size_t i = 0, bit = values->position; i < count; i++, bit++)
        booleans[i] = values->in.at[bit / 8] >> (bit % 8) & 1;
    values->position += count;
    return 0;
}

static int decode_plain_fixed(struct values *values, size_t count, void *out, struct error *err)
{
    size_t size = stored_size(values->leaf);
    struct input part;

    if (!input_take(&values->in, (uint64_t)count * size, &part))
        return too_few(err);
    if (values->leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
        point_at_fixed((const char *)part.at, size, count, out);
    else
        memcpy(out, part.at, count * size);
    return 0;
}

static int decode_plain_bytes(struct values *values, size_t count, void *out, struct error *err)
{
    struct parquet_bytes *arrays = out;
    struct input in = values->in;

    for (size_t i = 0; i < count; i++) {
        struct input part;

        if (!input_take_sized(&in, &part))
            return too_few(err);
        arrays[i] = bytes_of(part);
    }
    values->in = in;
    return 0;
}

SPECIALISED void look_up(const char *dictionary, const struct rle_piece *piece, size_t size,
                         char *out)
{
    const size_t count = piece->count;

    if (piece->repeats) {
        char value[sizeof(struct parquet_bytes)];

        memcpy(value, dictionary + piece->values[0] * size, size);
        for (size_t i = 0; i < count; i++)
            memcpy(out + i * size, value, size);
    } else {
        for (size_t i = 0; i < count; i++)
            memcpy(out + i * size, dictionary + piece->values[i] * size, size);
    }
}

static void keep_indices(const struct rle_piece *piece, uint32_t *out)
{
    const size_t count = piece->count;
    const uint32_t first = piece->values[0];

    if (piece->repeats)
        for (size_t i = 0; i < count; i++)
            out[i] = first;
    else
        memcpy(out, piece->values, count * sizeof(*out));
}

static int decode_indices(struct values *values, size_t count, void *out, struct error *err)
{
    size_t size = fixed_value_size(values->leaf->type);
    struct rle_piece piece;

    if (!values->dictionary)
        return unreadable(err, "a page needs a dictionary that the chunk lacks");
    for (size_t done = 0; done < count; done += piece.count) {
        char *to = (char *)out + done * size;

        if (!rle_read(&values->rle, count - done, &piece))
            return too_few(err);
        if (piece.highest >= values->dictionary_count)
            return unreadable(err, "index %u is outside a dictionary of %zu values", piece.highest,
                              values->dictionary_count);
        if (values->indices)
            keep_indices(&piece, values->indices + done);
        if (size == sizeof(struct parquet_bytes))
            look_up(values->dictionary, &piece, sizeof(struct parquet_bytes), to);
        else if (size == sizeof(int64_t))
            look_up(values->dictionary, &piece, sizeof(int64_t), to);
        else if (size == sizeof(int32_t))
            look_up(values->dictionary, &piece, sizeof(int32_t), to);
        else
            look_up(values->dictionary, &piece, size, to);
    }
    return 0;
}

static int decode_rle_booleans(struct values *values, size_t count, void *out, struct error *err)
{
    uint8_t *booleans = out;
    struct rle_piece piece;

    for (size_t done = 0; done < count; done += piece.count) {
        if (!rle_read(&values->rle, count - done, &piece) || piece.highest > 1)
            return too_few(err);
        if (piece.repeats)
            memset(booleans + done, (int)piece.highest, piece.count);
        else
            for (size_t i = 0; i < piece.count; i++)
                booleans[done + i] = (uint8_t)piece.values[i];
    }
    return 0;
}

static int decode_delta_integers(struct values *values, size_t count, void *out, struct error *err)
{
    uint64_t wide[PARQUET_BATCH_SLOTS_MAX];
    bool is_wide = values->leaf->type == PARQUET_INT64;

    assert(count <= ARRAY_LEN(wide));
    if (!deltas_read(&values->numbers, count, is_wide ? out : wide))
        return too_few(err);
    for (size_t i = 0; !is_wide && i < count; i++)
        ((uint32_t *)out)[i] = (uint32_t)wide[i];
    return 0;
}

static bool take_delta_length_bytes(struct values *values, struct input *ret_bytes)
{
    uint64_t length;

    return deltas_next(&values->numbers, &length) &&
           input_take(&values->in, (uint32_t)length, ret_bytes);
}

static int decode_delta_lengths(struct values *values, size_t count, void *out, struct error *err)
{
    struct parquet_bytes *arrays = out;

    for (size_t i = 0; i < count; i++) {
        struct input part;

        if (!take_delta_length_bytes(values, &part))
            return too_few(err);
        arrays[i] = bytes_of(part);
    }
    return 0;
}

/* Appends the next DELTA_BYTE_ARRAY value to `built`, which ends with the one before. */
static int build_from_prefix(struct values *values, struct error *err)
{
    struct input suffix;
    uint64_t prefix;

    if (!deltas_next(&values->prefixes, &prefix) || !take_delta_length_bytes(values, &suffix))
        return too_few(err);
    prefix = (uint32_t)prefix;
    if (prefix > values->last_length)
        return unreadable(err, "a prefix is longer than the value that it is taken from");

    size_t length = prefix + input_left(&suffix);

    if (length > PARQUET_PAGE_BYTES_MAX ||
        (values->leaf->type != PARQUET_BYTE_ARRAY && length != stored_size(values->leaf)))
        return unreadable(err, "a value has the impossible length %zu", length);

    char *to = buf_reserve(&values->built, length);

    memcpy(to, to - values->last_length, prefix);
    memcpy(to + prefix, suffix.at, input_left(&suffix));
    buf_commit(&values->built, length);
    values->last_length = length;
    return 0;
}

/* The last value is kept across pages too, because parquet-java before 1.8 referred back to it. */
static int decode_delta_prefixes(struct values *values, size_t count, void *out, struct error *err)
{
    struct parquet_bytes *arrays = out;
    struct buf *built = &values->built;
    size_t offset = values->last_length;

    if (offset > 0)
        memmove(built->data, built->data + built->length - offset, offset);
    buf_truncate(built, offset);
    for (size_t i = 0; i < count; i++) {
        if (build_from_prefix(values, err) < 0)
            return -1;
        arrays[i].length = values->last_length;
    }
    /* Only now has `built` stopped moving. */
    for (size_t i = 0; i < count; offset += arrays[i++].length)
        arrays[i].data = built->data + offset;
    return 0;
}

static int decode_split_streams(struct values *values, size_t count, void *out, struct error *err)
{
    size_t size = stored_size(values->leaf);
    size_t stream_length = input_left(&values->in) / size;
    uint8_t *to = out;

    if (input_left(&values->in) % size != 0 || count > stream_length - values->position)
        return too_few(err);
    if (values->leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY) {
        values->last_length = 0;
        buf_truncate(&values->built, 0);
        to = (uint8_t *)buf_reserve(&values->built, count * size);
        point_at_fixed((const char *)to, size, count, out);
    }
    for (size_t byte = 0; byte < size; byte++) {
        const uint8_t *stream = values->in.at + byte * stream_length + values->position;

        for (size_t i = 0; i < count; i++)
            to[i * size + byte] = stream[i];
    }
    values->position += count;
    return 0;
}

static bool encodes(enum encoding encoding, enum parquet_type type)
{
    switch (encoding) {
    case ENCODING_PLAIN:
    case ENCODING_PLAIN_DICTIONARY:
    case ENCODING_RLE_DICTIONARY:
        return true;
    case ENCODING_RLE:
        return type == PARQUET_BOOLEAN;
    case ENCODING_DELTA_BINARY_PACKED:
        return type == PARQUET_INT32 || type == PARQUET_INT64;
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
        return type == PARQUET_BYTE_ARRAY;
    case ENCODING_DELTA_BYTE_ARRAY:
        return type == PARQUET_BYTE_ARRAY || type == PARQUET_FIXED_LEN_BYTE_ARRAY;
    case ENCODING_BYTE_STREAM_SPLIT:
        return type != PARQUET_BOOLEAN && type != PARQUET_INT96 && type != PARQUET_BYTE_ARRAY;
    default:
        return false;
    }
}

/* Takes a run of DELTA_BINARY_PACKED numbers off the front of `in`. */
static bool take_deltas(struct input *in, struct deltas *deltas)
{
    return deltas_start(deltas, *in) && deltas_rest(deltas, in);
}

/* Chooses the decoder and reads what precedes the values. `in` is not empty. */
static bool start_decoder(struct values *values, enum encoding encoding)
{
    struct input *in = &values->in;
    struct input runs;

    switch (encoding) {
    case ENCODING_PLAIN:
        values->decode = values->leaf->type == PARQUET_BOOLEAN      ? decode_plain_booleans
                         : values->leaf->type == PARQUET_BYTE_ARRAY ? decode_plain_bytes
                                                                    : decode_plain_fixed;
        return true;
    case ENCODING_RLE:
        values->decode = decode_rle_booleans;
        if (!input_take_sized(in, &runs))
            return false;
        values->rle = rle_start(runs, 1);
        return true;
    case ENCODING_DELTA_BINARY_PACKED:
        values->decode = decode_delta_integers;
        return deltas_start(&values->numbers, *in);
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
        values->decode = decode_delta_lengths;
        return take_deltas(in, &values->numbers);
    case ENCODING_DELTA_BYTE_ARRAY:
        values->decode = decode_delta_prefixes;
        return take_deltas(in, &values->prefixes) && take_deltas(in, &values->numbers);
    case ENCODING_BYTE_STREAM_SPLIT:
        values->decode = decode_split_streams;
        return true;
    default:
        values->decode = decode_indices;
        values->rle = rle_start((struct input){in->at + 1, in->end}, *in->at);
        return values->rle.width <= RLE_WIDTH_BITS_MAX;
    }
}

int values_start(struct values *values, enum encoding encoding, struct input in, struct error *err)
{
    if (!encodes(encoding, values->leaf->type))
        return unreadable(err, "encoding %d is not supported for this type", (int)encoding);
    values->in = in;
    values->position = 0;
    /* Writers put all sorts of things in a page of nulls, so a bad start is a fault only once a
     * value is wanted. */
    if (input_left(&in) == 0 || !start_decoder(values, encoding))
        values->decode = decode_nothing;
    return 0;
}

size_t values_batch_limit(const struct values *values, size_t wanted)
{
    if (values->decode != decode_delta_prefixes)
        return wanted;

    struct deltas prefixes = values->prefixes, suffixes = values->numbers;
    uint64_t prefix, suffix, total = 0;

    for (size_t count = 1; count < wanted; count++) {
        if (!deltas_next(&prefixes, &prefix) || !deltas_next(&suffixes, &suffix))
            break;
        total += (uint64_t)(uint32_t)prefix + (uint32_t)suffix;
        if (total >= VALUES_BUILT_BYTES_MAX)
            return count;
    }
    return wanted;
}

bool values_are_indexed(const struct values *values)
{
    return values->decode == decode_indices;
}

int values_read(struct values *values, size_t count, void *out, struct error *err)
{
    return count == 0 ? 0 : values->decode(values, count, out, err);
}

int values_set_dictionary(struct values *values, struct buf *page, size_t count, struct error *err)
{
    enum parquet_type type = values->leaf->type;
    uint64_t value_bits_min = type == PARQUET_BOOLEAN      ? 1
                              : type == PARQUET_BYTE_ARRAY ? 32
                                                           : stored_size(values->leaf) * 8;

    if (values->dictionary)
        return unreadable(err, "the chunk has two dictionaries");
    if (count > PARQUET_DICTIONARY_VALUES_MAX)
        return unreadable(err, "a dictionary has %zu values, and the limit is %d", count,
                          PARQUET_DICTIONARY_VALUES_MAX);
    if (count * value_bits_min > (uint64_t)page->length * 8)
        return too_few(err);
    values->dictionary_page = buf_move(page);
    values->dictionary = xreallocarray(NULL, MAX(count, 1), fixed_value_size(type));
    values->dictionary_count = count;

    struct input in = input_of(buf_text(&values->dictionary_page), values->dictionary_page.length);

    if (values_start(values, ENCODING_PLAIN, in, err) < 0)
        return -1;
    return values_read(values, count, values->dictionary, err);
}

void values_done(struct values *values)
{
    free(values->dictionary);
    free(values->indices);
    buf_done(&values->dictionary_page);
    buf_done(&values->built);
}
