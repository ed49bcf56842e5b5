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
/* Every easy handle must have been removed. The memory goes when the loop next runs. */
void curl_loop_free(struct curl_loop *driver);
