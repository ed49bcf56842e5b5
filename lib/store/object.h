/* A stored object as a byte source (lib/source.h). */
#pragma once

#include "lib/source.h"
#include "lib/store/store.h"

/* It must not move while its source is in use. `{0}` is a closed one. */
struct stored_object {
    struct byte_source source;
    struct store *store;
    char *url;
    struct store_info info;
    struct buf head; /* its first bytes, from which reads are served where they can be */
};

/* Both take `url`, after a failure too. The first costs one request, which brings the head. The
 * second makes none, for an object whose size a listing gave. */
int stored_object_open(struct stored_object *object, struct store *store, char *url,
                       size_t head_bytes, struct error *err);
void stored_object_assume(struct stored_object *object, struct store *store, char *url,
                          int64_t size);
void stored_object_done(struct stored_object *object);

/* Makes the head the whole object. */
int stored_object_read_all(struct stored_object *object, struct error *err);

struct object_series {
    struct store *store;
    size_t count;
    char *(*url)(void *context, size_t index); /* for the caller to free; on any thread */
    /* Returns 0 to go on, or more to end the series early. */
    int (*visit)(void *context, size_t index, struct stored_object *object, struct error *err);
    void *context;
};

/* Opens the objects several at a time, and visits them in order. */
int stored_objects_visit(const struct object_series *series, struct error *err);

/* An object of a series has at least this much in its head, if it is that large. */
#define SERIES_HEAD_BYTES_MIN (256 * KIB)
