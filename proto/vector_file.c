#include "proto/vector_file.h"

#include "lib/location.h"
#include "lib/z85.h"

#define UUID_BYTES 16

/* The prefix is a folder's name as it stands, not a URI. */
static bool append_prefix(struct buf *out, struct span prefix)
{
    if (prefix.length == 0)
        return true;
    buf_append(out, prefix.data, prefix.length);
    if (strlen(out->data) != out->length || path_has_segment(out->data, "") ||
        path_has_segment(out->data, ".") || path_has_segment(out->data, ".."))
        return false;
    buf_putc(out, '/');
    return true;
}

static bool append_relative(struct buf *out, struct span place)
{
    unsigned char uuid[UUID_BYTES];
    char hex[2 * UUID_BYTES + 1];

    if (place.length < VECTOR_UUID_LENGTH)
        return false;
    struct span prefix = {place.data, place.length - VECTOR_UUID_LENGTH};
    if (!z85_decode(place.data + prefix.length, VECTOR_UUID_LENGTH, uuid) ||
        !append_prefix(out, prefix))
        return false;
    hex_encode(uuid, sizeof(uuid), hex);
    buf_printf(out, "deletion_vector_%.8s-%.4s-%.4s-%.4s-%s.bin", hex, hex + 8, hex + 12, hex + 16,
               hex + 20);
    return true;
}

bool vector_file_key(const char *table, const struct action *action, struct buf *scratch,
                     struct file_key *ret_key)
{
    if (action->vector_type == 0 || action->vector_type == 'i')
        return false;

    buf_truncate(scratch, 0);
    if (action->vector_type == 'p')
        *ret_key = path_key(table, action->vector_place, scratch);
    else if (action->vector_type == 'u' && append_relative(scratch, action->vector_place))
        *ret_key = (struct file_key){.text = span_of_buf(scratch)};
    else
        *ret_key = (struct file_key){.text = span_of("")};
    return true;
}
