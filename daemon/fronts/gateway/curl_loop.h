/* Drives a libcurl multi handle from the event loop. */
#pragma once

#include <curl/curl.h>
#include <uv.h>

struct curl_loop;

/* `acted` is called each time libcurl has had a turn, outside any of its callbacks. */
struct curl_loop *curl_loop_new(uv_loop_t *loop, void (*acted)(void *context), void *context);
CURLM *curl_loop_multi(const struct curl_loop *driver);
/* Gives libcurl a turn, and so calls `acted`, when the loop next runs. */
void curl_loop_wake(struct curl_loop *driver);
/* Has libcurl read for `easy` at once, if it is waiting to; `acted` follows on the loop. Not from
 * inside a callback of libcurl's. */
void curl_loop_read_now(struct curl_loop *driver, const CURL *easy);
/* Every easy handle must have been removed. The memory goes when the loop next runs. */
void curl_loop_free(struct curl_loop *driver);
