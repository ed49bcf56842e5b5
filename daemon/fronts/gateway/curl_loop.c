#include "daemon/fronts/gateway/curl_loop.h"

#include <sys/queue.h>

#include "lib/alloc.h"

#define IDLE_CONNECTIONS_MAX 256L

struct watch {
    LIST_ENTRY(watch) link;
    uv_poll_t poll;
    curl_socket_t socket;
    const CURL *easy;
    struct curl_loop *driver;
};

struct curl_loop {
    CURLM *multi;
    uv_timer_t timer;
    uv_idle_t soon;
    LIST_HEAD(, watch) watches;
    void (*acted)(void *context);
    void *context;
};

static void act(struct curl_loop *driver, curl_socket_t socket, int events)
{
    int running;

    curl_multi_socket_action(driver->multi, socket, events, &running);
    driver->acted(driver->context);
}

static void act_when_idle(uv_idle_t *handle)
{
    uv_idle_stop(handle);
    act(handle->data, CURL_SOCKET_TIMEOUT, 0);
}

static void act_when_due(uv_timer_t *handle)
{
    act(handle->data, CURL_SOCKET_TIMEOUT, 0);
}

/* On an error the socket may still hold the store's reply, so libcurl is told to read as well. */
static void act_when_ready(uv_poll_t *handle, int status, int events)
{
    const struct watch *watch = handle->data;

    act(watch->driver, watch->socket,
        (status < 0 ? CURL_CSELECT_ERR | CURL_CSELECT_IN : 0) |
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
            (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

void curl_loop_wake(struct curl_loop *driver)
{
    uv_idle_start(&driver->soon, act_when_idle);
}

void curl_loop_read_now(struct curl_loop *driver, const CURL *easy)
{
    const struct watch *watch = LIST_FIRST(&driver->watches);
    int running;

    while (watch && watch->easy != easy)
        watch = LIST_NEXT(watch, link);
    if (watch)
        curl_multi_socket_action(driver->multi, watch->socket, CURL_CSELECT_IN, &running);
    curl_loop_wake(driver);
}

static int set_timer(CURLM *multi UNUSED, long wait_ms, void *context)
{
    struct curl_loop *driver = context;

    /* The loop's clock is coarse, and libcurl does not ask again if it is woken too early. */
    if (wait_ms > 0) {
        uv_update_time(driver->timer.loop);
        uv_timer_start(&driver->timer, act_when_due, (uint64_t)wait_ms + 2, 0);
    } else {
        uv_timer_stop(&driver->timer);
    }
    if (wait_ms == 0)
        curl_loop_wake(driver);
    return 0;
}

static void free_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void watch_end(struct watch *watch)
{
    LIST_REMOVE(watch, link);
    uv_close((uv_handle_t *)&watch->poll, free_closed);
}

static int set_watch(CURL *easy, curl_socket_t socket, int what, void *context, void *state)
{
    struct curl_loop *driver = context;
    struct watch *watch = state;

    if (what == CURL_POLL_REMOVE) {
        if (watch)
            watch_end(watch);
        return 0;
    }
    if (!watch) {
        watch = xmalloc(sizeof(*watch));
        *watch = (struct watch){.socket = socket, .driver = driver};
        if (uv_poll_init_socket(driver->timer.loop, &watch->poll, socket) < 0) {
            free(watch); /* the transfer stands still, and times out */
            return 0;
        }
        watch->poll.data = watch;
        LIST_INSERT_HEAD(&driver->watches, watch, link);
        curl_multi_assign(driver->multi, socket, watch);
    }
    watch->easy = easy;
    uv_poll_start(&watch->poll,
                  (what & CURL_POLL_IN ? UV_READABLE : 0) |
                      (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  act_when_ready);
    return 0;
}

struct curl_loop *curl_loop_new(uv_loop_t *loop, void (*acted)(void *context), void *context)
{
    struct curl_loop *driver = xmalloc(sizeof(*driver));

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    *driver = (struct curl_loop){.multi = curl_multi_init(), .acted = acted, .context = context};
    if (!driver->multi)
        abort();
    uv_timer_init(loop, &driver->timer);
    uv_idle_init(loop, &driver->soon);
    driver->timer.data = driver->soon.data = driver;
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTIONS_MAX);
    return driver;
}

CURLM *curl_loop_multi(const struct curl_loop *driver)
{
    return driver->multi;
}

static void close_last_handle(uv_handle_t *handle)
{
    struct curl_loop *driver = handle->data;

    uv_close((uv_handle_t *)&driver->soon, free_closed);
}

void curl_loop_free(struct curl_loop *driver)
{
    if (!driver)
        return;
    curl_multi_cleanup(driver->multi);
    curl_global_cleanup();
    while (!LIST_EMPTY(&driver->watches))
        watch_end(LIST_FIRST(&driver->watches));
    uv_idle_stop(&driver->soon);
    uv_close((uv_handle_t *)&driver->timer, close_last_handle);
}
