#include "lib/store/store.h"

#include <string.h>

#include "lib/clock.h"
#include "lib/location.h"
#include "lib/store/driver.h"
#include "lib/text.h"

bool store_name_is_valid(const char *name)
{
    return !path_has_segment(name, "") && !path_has_segment(name, ".") &&
           !path_has_segment(name, "..");
}

static int check_object(const struct store *store, const char *url, struct error *err)
{
    const char *name = location_relative(store->root, url);

    if (!name || !store_name_is_valid(name))
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' is not a location inside %s", url,
                         store->root);
    return 0;
}

void store_count_request(struct store *store, const struct error *err)
{
    store->requests++;
    if (err && (err->kind == ERR_STORE_UNAVAILABLE || err->kind == ERR_STORE_REFUSED))
        store->errors++;
}

/* Passes on a driver's result. A driver that sends requests counts each of them itself. */
static int counted(struct store *store, int result, const struct error *err)
{
    if (store->is_local)
        store_count_request(store, result < 0 ? err : NULL);
    return result;
}

int store_stat(struct store *store, const char *url, struct store_info *ret_info, struct error *err)
{
    struct store_info info = {0};

    if (check_object(store, url, err) < 0)
        return -1;
    if (counted(store, store->driver->stat(store, url, &info, err), err) < 0)
        return error_wrap(err, "looking up %s", url);
    if (ret_info)
        *ret_info = info;
    return 0;
}

static int get_with(store_get_fn *get, struct store *store, const char *url,
                    const struct store_range *range, struct buf *out, struct store_info *ret_info,
                    struct error *err)
{
    struct store_info info = {0};
    size_t length_before = out->length;

    if (check_object(store, url, err) < 0)
        return -1;
    if (range && (range->offset < 0 || range->length < 1))
        return error_set(err, ERR_INVALID_ARGUMENT, "the range of %s is negative or empty", url);
    if (counted(store, get(store, url, range, out, &info, err), err) < 0) {
        buf_truncate(out, length_before);
        return error_wrap(err, "reading %s", url);
    }
    if (ret_info)
        *ret_info = info;
    return 0;
}

int store_get(struct store *store, const char *url, const struct store_range *range,
              struct buf *out, struct store_info *ret_info, struct error *err)
{
    return get_with(store->driver->get, store, url, range, out, ret_info, err);
}

int store_get_confined(struct store *store, const char *url, const struct store_range *range,
                       struct buf *out, struct store_info *ret_info, struct error *err)
{
    const struct store_driver *driver = store->driver;

    return get_with(driver->get_confined ? driver->get_confined : driver->get, store, url, range,
                    out, ret_info, err);
}

int store_put(struct store *store, struct store_write *write, struct error *err)
{
    write->unanswered = false;
    if (check_object(store, write->url, err) < 0)
        return -1;
    if (counted(store, store->driver->put(store, write, err), err) < 0)
        return error_wrap(err, "writing %s", write->url);
    return 0;
}

int store_list(struct store *store, const struct store_listing *listing, struct error *err)
{
    if (strcmp(listing->folder, store->root) != 0 && check_object(store, listing->folder, err) < 0)
        return -1;
    if (counted(store, store->driver->list(store, listing, err), err) < 0)
        return error_wrap(err, "listing %s", listing->folder);
    return 0;
}

int store_remove(struct store *store, const char *const *urls, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (check_object(store, urls[i], err) < 0)
            return -1;
    if (count > 0 && counted(store, store->driver->remove(store, urls, count, err), err) < 0)
        return error_wrap(err, "deleting from %s", store->root);
    return 0;
}

int store_upload_begin(struct store *store, const char *url, struct store_upload **ret_upload,
                       struct error *err)
{
    if (check_object(store, url, err) < 0)
        return -1;
    if (counted(store, store->driver->upload_begin(store, url, ret_upload, err), err) < 0)
        return error_wrap(err, "writing %s", url);
    return 0;
}

static int check_open(const struct store_upload *upload, struct error *err)
{
    if (upload->ended)
        return error_set(err, ERR_INTERNAL, "the upload has already finished or failed");
    return 0;
}

int store_upload_write(struct store_upload *upload, const void *data, size_t length,
                       struct error *err)
{
    if (check_open(upload, err) < 0)
        return -1;
    /* Finishing after a failed write would publish an object with a hole. */
    upload->ended =
        counted(upload->store, upload->store->driver->upload_write(upload, data, length, err),
                err) < 0;
    return upload->ended ? error_wrap(err, "uploading to %s", upload->store->root) : 0;
}

int store_upload_finish(struct store_upload *upload, struct error *err)
{
    if (check_open(upload, err) < 0)
        return -1;
    upload->ended = true;
    if (counted(upload->store, upload->store->driver->upload_finish(upload, err), err) < 0)
        return error_wrap(err, "finishing an upload to %s", upload->store->root);
    return 0;
}

void store_upload_free(struct store_upload *upload)
{
    if (upload)
        upload->store->driver->upload_free(upload);
}

void store_note_answer(struct store *store, long status, const char *code)
{
    /* MinIO has SlowDownRead and SlowDownWrite. The answer to a HEAD has no code. */
    if (status == 429 || text_after(code, "SlowDown") || (status == 503 && *code == '\0'))
        store->throttled_ms = clock_steady_ms();
}

bool store_throttled_within(const struct store *store, int64_t period_ms)
{
    int64_t throttled_ms = store->throttled_ms;

    return throttled_ms != 0 && clock_steady_ms() - throttled_ms < period_ms;
}

void store_free(struct store *store)
{
    if (store)
        store->driver->free(store);
}
