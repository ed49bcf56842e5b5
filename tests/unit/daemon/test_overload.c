/* What the fronts refuse when too much waits. Through a port, that would take more connections than
 * a process may be allowed, so these requests have none: they are of clients that have gone. */
#include <semaphore.h>
#include <stdatomic.h>

#include "daemon/fronts/links/download.h"
#include "daemon/http/internal.h"
#include "lib/clock.h"
#include "tests/unit/unit.h"

static uv_loop_t loop;
static struct http_server server = {.loop = &loop, .references = 1};
static struct storage storage;
static struct error err;
static unsigned successes;
static _Atomic int64_t now_ms;

/* The linker sends clock_steady_ms() here. */
int64_t __wrap_clock_steady_ms(void);
int64_t __wrap_clock_steady_ms(void)
{
    return now_ms;
}

static void set_up(void)
{
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    storage.read_lane = lane_new(&loop, 1, 0);
    storage.link_lane = lane_new(&loop, 1, 0);
}

static void tear_down(void)
{
    lane_free(storage.read_lane);
    lane_free(storage.link_lane);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    ck_assert_uint_eq(server.references, 1);
}

/* A job counts as waiting until the loop has seen it end. */
static void drain(const struct lane *lane)
{
    while (lane_pending(lane) > 0)
        uv_run(&loop, UV_RUN_ONCE);
}

static void count_success(UNUSED void *context, unsigned status)
{
    successes += status == 200;
}

static struct http_exchange *new_exchange(void)
{
    struct http_exchange *exchange = xmalloc(sizeof(*exchange));

    *exchange = (struct http_exchange){.server = &server, .request.method = "GET"};
    server.references++;
    http_on_reply(exchange, count_success, NULL);
    return exchange;
}

static json_t *keep_error(UNUSED const struct front_call *call, const struct error *refusal,
                          UNUSED unsigned *status)
{
    err = *refusal;
    return json_object();
}

static void release(struct front_call *call)
{
    free(call);
}

/* Gives `handler` a request, as a front does. */
static int request(call_handler *handler)
{
    static const struct call_style style = {.describe_error = keep_error, .release = release};
    struct front_call *call = xmalloc(sizeof(*call));
    struct error refusal;

    *call = (struct front_call){.style = &style,
                                .exchange = new_exchange(),
                                .storage = &storage,
                                .newest_version = NO_VERSION};
    if (handler(call, &refusal) == 0)
        return 0;
    call_fail(call, &refusal);
    return -1;
}

static void assert_room_for(unsigned count, call_handler *handler, const struct lane *lane,
                            const char *refusal)
{
    for (unsigned i = 0; i < count; i++)
        assert_ok(request(handler));
    assert_fails(request(handler), ERR_UNAVAILABLE, refusal);
    drain(lane);
    ck_assert_uint_eq(successes, count);

    assert_ok(request(handler));
    drain(lane);
    ck_assert_uint_eq(successes, count + 1);
}

static int write_reply(struct front_call *call, UNUSED struct error *error)
{
    buf_puts(&call->reply, "read");
    return 0;
}

static int send_reply(struct front_call *call, UNUSED struct error *error)
{
    return call_reply_buffer(call, "text/plain");
}

static int start_read(struct front_call *call, struct error *error)
{
    return call_offload(call, write_reply, send_reply, error);
}

START_TEST(a_storage_has_room_for_8192_reads)
{
    assert_room_for(8192, start_read, storage.read_lane, "8192 requests are already waiting");
}
END_TEST

static void await_gate(void *gate)
{
    ck_assert_int_eq(sem_wait(gate), 0);
}

static void destroy_gate(void *gate)
{
    sem_destroy(gate);
}

START_TEST(a_read_waits_for_30_seconds)
{
    sem_t gate;

    sem_init(&gate, 0, 0);
    lane_run(storage.read_lane, await_gate, destroy_gate, &gate);
    assert_ok(request(start_read));
    now_ms += 1;
    assert_ok(request(start_read));
    now_ms += 30 * MS_PER_SECOND;
    sem_post(&gate);
    drain(storage.read_lane);

    ck_assert_uint_eq(successes, 1);
    ck_assert_ptr_eq(err.kind, ERR_UNAVAILABLE);
    ck_assert_str_eq(err.message, "the request waited over 30 s for its turn");
}
END_TEST

static int get_one_byte(UNUSED struct store *store, UNUSED const char *url,
                        UNUSED const struct store_range *range, struct buf *out,
                        struct store_info *ret_info, UNUSED struct error *error)
{
    buf_putc(out, 'x');
    *ret_info = (struct store_info){.size = 1};
    return 0;
}

static int start_download(struct front_call *call, struct error *error)
{
    call->location = xstrdup("s3://lake/t/a.parquet");
    return download_start(call, error);
}

START_TEST(a_storage_has_room_for_4096_pieces_of_downloads)
{
    static const struct store_driver driver = {.get = get_one_byte};
    static struct store store = {.driver = &driver, .root = "s3://lake"};

    storage.store = &store;
    assert_room_for(4096, start_download, storage.link_lane, "4096 downloads are already waiting");
    uv_run(&loop, UV_RUN_NOWAIT);
    ck_assert_uint_eq(storage.link_bytes, 0);
}
END_TEST

static void keep_refusal(void *refused, UNUSED struct buf *body, const struct error *refusal)
{
    err = *refusal;
    *(bool *)refused = true;
}

static struct http_exchange *uploads[300];
static size_t upload_count;

/* Sends so much of a body, and not its end. */
static int upload(size_t bytes)
{
    static char piece[MIB], connection;
    struct http_exchange *exchange = uploads[upload_count++] = new_exchange();
    bool refused = false;

    exchange->connection = (void *)&connection;
    http_read_body(exchange, 256 * MIB, keep_refusal, &refused);
    for (size_t sent = 0; sent < bytes && !refused; sent += MIB)
        exchange->sink.write(exchange->sink.context, piece, MIN(bytes - sent, MIB));
    if (!refused)
        return 0;
    exchange_free(uploads[--upload_count]);
    return -1;
}

START_TEST(bodies_share_a_gib_of_which_large_ones_get_896_mib)
{
    for (int i = 0; i < 149; i++)
        assert_ok(upload(6 * MIB));
    assert_fails(upload(2 * MIB + 1), ERR_UNAVAILABLE, "too many large requests");
    assert_ok(upload(2 * MIB));
    for (int i = 0; i < 128; i++)
        assert_ok(upload(MIB));
    assert_fails(upload(1), ERR_UNAVAILABLE, "too many large requests");

    while (upload_count > 0)
        exchange_free(uploads[--upload_count]);
    assert_ok(upload(2 * MIB + 1));
    exchange_free(uploads[0]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_storage_has_room_for_8192_reads);
    tcase_add_test(tests, a_read_waits_for_30_seconds);
    tcase_add_test(tests, a_storage_has_room_for_4096_pieces_of_downloads);
    tcase_add_test(tests, bodies_share_a_gib_of_which_large_ones_get_896_mib);
}
