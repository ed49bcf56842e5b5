/* Requests to deltad's REST API. A refusal becomes an error with the daemon's code and message. */
#pragma once

#include "lib/json.h"

struct client;

struct client_options {
    const char *url;
    const char *token;   /* may be NULL */
    const char *ca_file; /* NULL for the system's authorities */
    int64_t timeout_s;   /* bounds a request with its retries, or a stream's silence */
    bool token_is_local; /* it passes no proxy, and client_options() does not give it back */
};

int client_new(const struct client_options *options, struct client **ret_client, struct error *err);
/* Borrowed. The URL has a scheme and no trailing slash, and the file's path is absolute. */
struct client_options client_options(const struct client *client);
void client_free(struct client *client);
DEFINE_CLEANUP(struct client *, client_free)

/* A regular file that is read as it is sent, from its start at each attempt. */
struct upload {
    int fd;
    int64_t size_bytes;
};

struct call {
    const char *method;
    const char *target;          /* the path and query, encoded */
    const struct buf *body;      /* NULL for none */
    const struct upload *upload; /* in place of `body`; sending it does not use up the timeout */
    const char *content_type;    /* NULL for JSON */
    /* With a key the call is a commit: it is sent again for as long as its outcome is unknown, and
     * fails with ERR_IN_DOUBT if the time runs out first. */
    const char *idempotency_key;
    size_t key_part;   /* from 1, for one of a command's several commits: it sends KEY:PART */
    const char *doubt; /* what is unknown at ERR_IN_DOUBT; NULL for a commit's landing */
    int64_t wait_s;    /* how long deltad was asked to hold its reply; added to the timeout */
};

/* The caller releases *ret_reply, a JSON object. */
int client_call(struct client *client, const struct call *call, json_t **ret_reply,
                struct error *err);
/* Sends `request` as the body of a POST. */
int client_post(struct client *client, struct call call, const json_t *request, json_t **ret_reply,
                struct error *err);
int client_get(struct client *client, const char *target, json_t **ret_reply, struct error *err);

/* Follows `next_page_token`, and joins the arrays under `member` up to `count_max` entries. `path`
 * may have a query. */
int client_get_pages(struct client *client, const char *path, const char *member, int64_t count_max,
                     json_t **ret_entries, struct error *err);

/* `line` has no line end. */
typedef int client_line_fn(void *context, const char *line, size_t length, struct error *err);

/* Hands over each line as it arrives. A reply that is cut short fails. */
int client_call_lines(struct client *client, const struct call *call, client_line_fn *take_line,
                      void *context, struct error *err);

/* The same for a reply that is not text. */
int client_call_pieces(struct client *client, const struct call *call, client_line_fn *take_piece,
                       void *context, struct error *err);

/* Whether `text` can be a header's value as it is. */
bool is_header_value(const char *text);
