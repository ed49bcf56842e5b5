#include "lib/store/object.h"

#include <string.h>

#include "lib/parallel.h"

#define OPENS_AT_ONCE_MAX 32
/* Most objects of a series come whole in their one request. */
#define REMOTE_HEAD_BYTES MIB

static int read_stored(const struct stored_object *object, int64_t offset, size_t length,
                       struct buf *out, struct error *err)
{
    const struct store_range range = {offset, (int64_t)length};
    struct store_info info;

    if (store_get(object->store, object->url, &range, out, &info, err) < 0)
        return -1;
    if (info.size != object->info.size ||
        (object->info.etag[0] && strcmp(info.etag, object->info.etag) != 0))
        return error_set(err, ERR_STORE_UNAVAILABLE, "%s changed while it was being read",
                         object->url);
    return 0;
}

static int read_range(const struct byte_source *source, int64_t offset, size_t length,
                      struct buf *out, struct error *err)
{
    const struct stored_object *object = source->context;
    size_t held = (size_t)offset < object->head.length
                      ? MIN(length, object->head.length - (size_t)offset)
                      : 0;

    if (held > 0)
        buf_append(out, object->head.data + offset, held);
    return held == length ? 0
                          : read_stored(object, offset + (int64_t)held, length - held, out, err);
}

void stored_object_assume(struct stored_object *object, struct store *store, char *url,
                          int64_t size)
{
    *object = (struct stored_object){
        .source = {url, size, read_range, object}, .store = store, .url = url, .info.size = size};
}

int stored_object_open(struct stored_object *object, struct store *store, char *url,
                       size_t head_bytes, struct error *err)
{
    const struct store_range range = {0, (int64_t)head_bytes};

    stored_object_assume(object, store, url, 0);
    if (store_get(store, url, &range, &object->head, &object->info, err) < 0)
        return -1;
    object->source.size = object->info.size;
    return 0;
}

void stored_object_done(struct stored_object *object)
{
    free(object->url);
    buf_done(&object->head);
    *object = (struct stored_object){0};
}

int stored_object_read_all(struct stored_object *object, struct error *err)
{
    size_t held = object->head.length;

    if ((int64_t)held >= object->info.size)
        return 0;
    return read_stored(object, (int64_t)held, (size_t)object->info.size - held, &object->head, err);
}

struct window {
    const struct object_series *series;
    size_t first;
    struct {
        struct stored_object object;
        int result;
        struct error err;
    } slots[OPENS_AT_ONCE_MAX];
};

static void open_slot(void *context, size_t at)
{
    struct window *window = context;
    const struct object_series *series = window->series;

    window->slots[at].result = stored_object_open(
        &window->slots[at].object, series->store, series->url(series->context, window->first + at),
        series->store->is_local ? SERIES_HEAD_BYTES_MIN : REMOTE_HEAD_BYTES,
        &window->slots[at].err);
}

int stored_objects_visit(const struct object_series *series, struct error *err)
{
    CLEANUP(freep) struct window *window = xmalloc(sizeof(*window));
    size_t width = series->store->is_local ? 1 : OPENS_AT_ONCE_MAX;
    int result = 0;

    window->series = series;
    for (window->first = 0; window->first < series->count && result == 0; window->first += width) {
        size_t count = MIN(width, series->count - window->first);

        run_in_parallel(count, (unsigned)count, open_slot, window);
        for (size_t at = 0; at < count; at++) {
            if (result == 0 && window->slots[at].result < 0) {
                *err = window->slots[at].err;
                result = -1;
            }
            if (result == 0)
                result = series->visit(series->context, window->first + at,
                                       &window->slots[at].object, err);
            stored_object_done(&window->slots[at].object);
        }
    }
    return MIN(result, 0);
}
