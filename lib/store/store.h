/* One interface to the places that hold objects: a folder (`file://`) or a bucket (`s3://`).
 *
 * Calls block, and any number of threads may share a store; never call one on the event loop. Every
 * `url` is a location (lib/location.h) inside the store's root. A driver retries passing faults
 * with backoff until its timeout, then fails with ERR_STORE_UNAVAILABLE. A fault that retrying
 * cannot mend (credentials, permissions, no such bucket) is ERR_STORE_REFUSED. ERR_NOT_FOUND only
 * ever means that the store itself said the object is absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/buf.h"
#include "lib/error.h"

#define STORE_ETAG_BYTES_MAX 128
/* One store_get() of more than this is ERR_TOO_LARGE: read such an object in ranges. */
#define STORE_GET_BYTES_MAX (2048 * MIB)
/* In a folder, an object has such a name until it is whole, and a crash leaves that file behind.
 * Delta engines pass over names that start with a dot. */
#define STORE_TEMPORARY_PREFIX ".deltad-tmp-"

struct store;
struct store_upload;

struct store_info {
    int64_t size;
    int64_t modified_ms; /* on S3, whole seconds from stat and get, and our clock from put */
    /* Without quotes. It changes when the bytes do, and may change when they are written again.
     * put, stat, get and list agree on it. */
    char etag[STORE_ETAG_BYTES_MAX];
};

struct store_entry {
    const char *name; /* relative to the folder listed, without a trailing slash */
    bool is_folder;
    struct store_info info; /* zero for a folder */
};

struct store_listing {
    const char *folder;
    const char *after; /* only names greater than this; NULL for all */
    bool recursive;    /* every object below; otherwise the folder's own objects and folders */
    bool unfinished;   /* also the files named with STORE_TEMPORARY_PREFIX */
    /* Sees objects in byte order of their names. Returns false to end the listing early. */
    bool (*visit)(void *context, const struct store_entry *entry);
    void *context;
};

struct store_range {
    int64_t offset;
    int64_t length; /* cut at the object's end; at least 1 */
};

struct store_write {
    const char *url;
    const void *data;
    size_t length;
    /* Ask the store to fail with ERR_ALREADY_EXISTS rather than replace. Some stores ignore this
     * (see probe.h), and the refusal may come from this call's own earlier attempt. */
    bool if_absent;
    /* S3 headers, for user metadata and encryption, as name, value, ..., NULL; or NULL. `file://`
     * keeps none, and `s3://` makes each run of blanks one space. */
    const char *const *headers;

    /* Set on success. */
    struct store_info info;
    /* Set on success and failure: an attempt went unanswered, and may have landed or land yet. */
    bool unanswered;
};

typedef int store_get_fn(struct store *store, const char *url, const struct store_range *range,
                         struct buf *out, struct store_info *ret_info, struct error *err);

struct store_driver {
    int (*stat)(struct store *store, const char *url, struct store_info *ret_info,
                struct error *err);
    store_get_fn *get;
    store_get_fn *get_confined; /* NULL in a store without symbolic links */
    int (*put)(struct store *store, struct store_write *write, struct error *err);
    int (*list)(struct store *store, const struct store_listing *listing, struct error *err);
    int (*remove)(struct store *store, const char *const *urls, size_t count, struct error *err);
    int (*upload_begin)(struct store *store, const char *url, struct store_upload **ret_upload,
                        struct error *err);
    int (*upload_write)(struct store_upload *upload, const void *data, size_t length,
                        struct error *err);
    int (*upload_finish)(struct store_upload *upload, struct error *err);
    void (*upload_free)(struct store_upload *upload);
    void (*free)(struct store *store);
};

/* A driver's own structs start with these. */
struct store {
    const struct store_driver *driver;
    char *root;
    /* A stat costs next to nothing, while any listing reads the whole folder. */
    bool is_local;
    /* When the store last asked for fewer requests, by clock_steady_ms(); 0 if it never has. */
    _Atomic int64_t throttled_ms;
    /* See store_count_request(). */
    _Atomic uint64_t requests;
    _Atomic uint64_t errors;
};

struct store_upload {
    struct store *store;
    bool ended; /* finished or failed: it can only be freed */
};

int store_stat(struct store *store, const char *url, struct store_info *ret_info,
               struct error *err);

/* Appends the object, or `range` of it, to `out`; on failure `out` is as it was. A range that
 * starts at or past the end gives no bytes. `ret_info` describes the whole object. Both `range` and
 * `ret_info` may be NULL. */
int store_get(struct store *store, const char *url, const struct store_range *range,
              struct buf *out, struct store_info *ret_info, struct error *err);

/* The same, for bytes that go to a caller as they are. Fails with ERR_PERMISSION_DENIED if the way
 * from the store's root to the object has a symbolic link. */
int store_get_confined(struct store *store, const char *url, const struct store_range *range,
                       struct buf *out, struct store_info *ret_info, struct error *err);

/* On success the object is durable. Readers see all of it or none. */
int store_put(struct store *store, struct store_write *write, struct error *err);

/* A folder that does not exist is empty. */
int store_list(struct store *store, const struct store_listing *listing, struct error *err);

/* An object that is already absent is no error. */
int store_remove(struct store *store, const char *const *urls, size_t count, struct error *err);

/* Writes an object of any size in bounded memory. It appears at store_upload_finish(); freeing an
 * unfinished upload discards it. */
int store_upload_begin(struct store *store, const char *url, struct store_upload **ret_upload,
                       struct error *err);
int store_upload_write(struct store_upload *upload, const void *data, size_t length,
                       struct error *err);
int store_upload_finish(struct store_upload *upload, struct error *err);
void store_upload_free(struct store_upload *upload);
DEFINE_CLEANUP(struct store_upload *, store_upload_free)

/* Sets `throttled_ms` if an answer with this HTTP status and S3 error code asks for fewer requests.
 * It does not block. */
void store_note_answer(struct store *store, long status, const char *code);
bool store_throttled_within(const struct store *store, int64_t period_ms);

/* Counts one HTTP request, or one call on a folder. `err` is NULL for a success. Only a fault of
 * the store counts as an error: an object that is absent, or already there, is an answer. */
void store_count_request(struct store *store, const struct error *err);

void store_free(struct store *store);
DEFINE_CLEANUP(struct store *, store_free)
