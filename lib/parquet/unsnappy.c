/* After its length, the data is a series of elements: literal bytes, or a copy of bytes that were
 * made earlier. The low two bits of an element's first byte, the tag, give its kind. */
#include "lib/parquet/unsnappy.h"

enum {
    LITERAL,
    COPY_NEAR,
    COPY_FAR,
    COPY_FARTHEST
};

#define LITERAL_IN_TAG_BYTES_MAX 60
/* Where there is room, a short element is moved as this many bytes; later ones overwrite the rest.
 */
#define WIDE_BYTES 16

/* A little-endian number of 1 to 4 bytes. */
SPECIALISED bool take_number(struct input *in, unsigned bytes, size_t *ret_number)
{
    if (input_left(in) < bytes)
        return false;
    *ret_number = input_bits(in, 0, 8 * bytes);
    in->at += bytes;
    return true;
}

/* These two return how many bytes they made, or 0 if the element is malformed. */
static size_t put_literal(struct input *in, unsigned tag, char *to, size_t room)
{
    size_t length = (tag >> 2) + 1;

    if (length <= WIDE_BYTES && room >= WIDE_BYTES && input_left(in) >= WIDE_BYTES) {
        memcpy(to, in->at, WIDE_BYTES);
    } else {
        if (length > LITERAL_IN_TAG_BYTES_MAX) {
            if (!take_number(in, (unsigned)length - LITERAL_IN_TAG_BYTES_MAX, &length))
                return 0;
            length++;
        }
        if (length > room || length > input_left(in))
            return 0;
        memcpy(to, in->at, length);
    }
    in->at += length;
    return length;
}

static size_t put_copy(struct input *in, unsigned tag, char *to, size_t made, size_t room)
{
    unsigned kind = tag & 3;
    size_t length = kind == COPY_NEAR ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;
    size_t distance = 0;

    if (!take_number(in, kind == COPY_FARTHEST ? 4 : kind, &distance))
        return 0;
    distance |= kind == COPY_NEAR ? tag >> 5 << 8 : 0;
    if (distance == 0 || distance > made || length > room)
        return 0;

    const char *from = to - distance;

    if (length <= WIDE_BYTES && distance >= length && room >= WIDE_BYTES) {
        memmove(to, from, WIDE_BYTES);
    } else if (distance >= sizeof(uint64_t) && room >= length + sizeof(uint64_t)) {
        for (size_t at = 0; at < length; at += sizeof(uint64_t))
            memcpy(to + at, from + at, sizeof(uint64_t));
    } else {
        /* It may repeat what it has just made. */
        for (size_t at = 0; at < length; at++)
            to[at] = from[at];
    }
    return length;
}

bool unsnappy(struct input in, char *out, size_t length)
{
    uint64_t stated;
    size_t made = 0;

    if (!input_varint(&in, &stated) || stated != length)
        return false;
    while (input_left(&in) > 0) {
        unsigned tag = *in.at++;
        size_t more = (tag & 3) == LITERAL ? put_literal(&in, tag, out + made, length - made)
                                           : put_copy(&in, tag, out + made, made, length - made);

        if (more == 0)
            return false;
        made += more;
    }
    return made == length;
}
