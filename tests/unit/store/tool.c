/* Lets the Python tests call a store: one JSON request a line in, one JSON result a line out. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "lib/json.h"
#include "lib/parallel.h"
#include "lib/store/probe.h"
#include "lib/store/s3_request.h"
#include "lib/text.h"
#include "tests/unit/store/environment.h"

#define ITEMS_MAX 2048

struct call {
    struct store *store;
    const json_t *request;
    const char *url;
    json_t *result;
    struct error err;
};

static int64_t number(const struct call *call, const char *key)
{
    return json_integer_value(json_object_get(call->request, key));
}

/* Fills `texts`, which has room for ITEMS_MAX and a NULL. */
static size_t texts_of(const struct call *call, const char *key, const char **texts)
{
    const json_t *array = json_object_get(call->request, key);
    size_t count = MIN(json_array_size(array), ITEMS_MAX);

    for (size_t i = 0; i < count; i++)
        texts[i] = json_string_value(json_array_get(array, i));
    texts[count] = NULL;
    return count;
}

static int set_value(struct call *call, json_t *value)
{
    return json_object_set_new(call->result, "value", value);
}

static int do_stat(struct call *call)
{
    struct store_info info;

    if (store_stat(call->store, call->url, &info, &call->err) < 0)
        return -1;
    return set_value(call, json_integer(info.size));
}

static int do_get(struct call *call)
{
    struct store_range range = {number(call, "offset"), number(call, "length")};
    CLEANUP(buf_done) struct buf out = {0};

    if (store_get(call->store, call->url, range.length ? &range : NULL, &out, NULL, &call->err) < 0)
        return -1;
    return set_value(call, json_string(buf_text(&out)));
}

static int do_put(struct call *call)
{
    const char *headers[ITEMS_MAX + 1];
    const char *text = json_get_text(call->request, "text");
    struct store_write write = {
        .url = call->url,
        .data = text,
        .length = text ? strlen(text) : 0,
        .if_absent = json_is_true(json_object_get(call->request, "if_absent")),
        .headers = headers,
    };

    texts_of(call, "headers", headers);
    int result = store_put(call->store, &write, &call->err);
    json_object_set_new(call->result, "unanswered", json_boolean(write.unanswered));
    return result;
}

static bool add_name(void *context, const struct store_entry *entry)
{
    return json_array_append_new(context, json_string(entry->name)) == 0;
}

static int do_list(struct call *call)
{
    struct store_listing listing = {
        .folder = call->url, .recursive = true, .visit = add_name, .context = json_array()};

    set_value(call, listing.context);
    return store_list(call->store, &listing, &call->err);
}

static int do_remove(struct call *call)
{
    const char *urls[ITEMS_MAX + 1];

    return store_remove(call->store, urls, texts_of(call, "urls", urls), &call->err);
}

static int do_upload(struct call *call)
{
    size_t size = (size_t)number(call, "size");
    CLEANUP(freep) char *zeros = xcalloc(size, 1);
    CLEANUP(store_upload_freep) struct store_upload *upload = NULL;

    if (store_upload_begin(call->store, call->url, &upload, &call->err) < 0 ||
        store_upload_write(upload, zeros, size, &call->err) < 0)
        return -1;
    return store_upload_finish(upload, &call->err);
}

static int do_probe(struct call *call)
{
    static const char *const names[] = {"honoured", "ignored", "rejected"};
    enum store_condition condition;

    if (store_probe(call->store, call->url, &condition, &call->err) < 0)
        return -1;
    return set_value(call, json_string(names[condition]));
}

static int do_freshness(struct call *call)
{
    static const char *const names[] = {"fresh", "ageing", "missing"};

    return set_value(call, json_string(names[s3_credentials_freshness(call->store)]));
}

static void put_ignoring_result(void *context, UNUSED size_t index)
{
    const struct call *call = context;
    struct error err;

    store_put(call->store, &(struct store_write){.url = call->url}, &err);
}

static int do_put_at_once(struct call *call)
{
    size_t threads = (size_t)number(call, "threads");

    run_in_parallel(threads, (unsigned)threads, put_ignoring_result, call);
    return 0;
}

static int do_sign(struct call *call)
{
    const json_t *in = call->request;
    const char *pairs[ITEMS_MAX + 1] = {0};
    struct sigv4_header headers[ITEMS_MAX / 2];
    CLEANUP(uri_query_done) struct uri_query query = {0};
    CLEANUP(buf_done) struct buf out = {0};
    struct sigv4_scope scope = {json_get_text(in, "time"), json_get_text(in, "region"),
                                json_get_text(in, "service")};
    struct sigv4_request request = {
        .method = json_get_text(in, "method"),
        .path = json_get_text(in, "path"),
        .query = &query,
        .headers = headers,
        .header_count = texts_of(call, "headers", pairs) / 2,
        .payload_hash = json_get_text(in, "payload_hash"),
    };

    for (size_t i = 0; i < request.header_count; i++)
        headers[i] = (struct sigv4_header){pairs[2 * i], pairs[2 * i + 1]};
    if (!uri_query_parse(&query, json_get_text(in, "query")))
        return error_set(&call->err, ERR_INVALID_ARGUMENT, "bad query");
    sigv4_authorization(&out, json_get_text(in, "key_id"), json_get_text(in, "secret"), &scope,
                        &request);
    return set_value(call, json_string(out.data));
}

static int dispatch(struct call *call)
{
    static const struct {
        const char *name;
        int (*run)(struct call *call);
    } operations[] = {
        {"stat", do_stat},
        {"get", do_get},
        {"put", do_put},
        {"list", do_list},
        {"remove", do_remove},
        {"upload", do_upload},
        {"probe", do_probe},
        {"sign", do_sign},
        {"freshness", do_freshness},
        {"put_at_once", do_put_at_once},
    };

    for (size_t i = 0; i < ARRAY_LEN(operations); i++)
        if (text_equal(operations[i].name, json_get_text(call->request, "operation")))
            return operations[i].run(call);
    return error_set(&call->err, ERR_INVALID_ARGUMENT, "no such operation");
}

int main(void)
{
    CLEANUP(store_freep) struct store *store = NULL;
    CLEANUP(freep) char *line = NULL;
    size_t capacity = 0;
    struct error err;

    signal(SIGPIPE, SIG_IGN);
    if (store_from_environment(&store, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    while (getline(&line, &capacity, stdin) > 0) {
        json_t *request = json_loads(line, 0, NULL);
        struct call call = {store, request, json_get_text(request, "url"), .result = json_object()};

        if (dispatch(&call) < 0) {
            json_object_set_new(call.result, "error", json_string(call.err.kind->code));
            json_object_set_new(call.result, "message", json_string(call.err.message));
        }
        json_dumpf(call.result, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
        json_decref(call.result);
        json_decref(request);
    }
    return EXIT_SUCCESS;
}
