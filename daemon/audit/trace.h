/* Logs and audits a request, once, as its reply is made. A front keeps a trace in its call, and is
 * asked then what the request was. For the loop thread. */
#pragma once

#include "daemon/audit/audit.h"
#include "daemon/http/server.h"

enum request_effect {
    EFFECT_NONE,   /* logged only if it fails */
    EFFECT_WRITE,  /* logged: a data file */
    EFFECT_COMMIT, /* logged, and tallied in the audit trail */
    EFFECT_CHANGE, /* an event in the audit trail */
};

/* The texts are borrowed, and may be NULL. */
struct request_facts {
    enum request_effect effect;
    const char *action;
    const struct principal *principal; /* only once the caller has proved it */
    const char *table;                 /* its name, if the request gave that */
    const char *location;              /* the table's, or one inside it */
    int64_t version;                   /* of a commit */
    bool refused;                      /* for who asked, though the status is not 401 or 403 */
    bool routine;                      /* its failure is an answer, such as a key that is absent */
};

struct trace;

struct trace_front {
    const char *name;
    void (*describe)(struct trace *trace, struct request_facts *facts);
    /* Adds to what is recorded, unless the request was a commit that succeeded. May be NULL. */
    void (*add_detail)(struct trace *trace, json_t *detail);
};

struct trace {
    const struct services *services;
    const struct trace_front *front;
    struct http_exchange *exchange; /* NULL once the reply has been made */
    int64_t started_ms;
    /* The front sets these just before it replies with an error. */
    const char *error_code;
    const char *error_message;
};

void trace_begin(struct trace *trace, const struct services *services,
                 const struct trace_front *front, struct http_exchange *exchange);
/* Before its memory goes. If there has been no reply, nothing is recorded. */
void trace_done(struct trace *trace);
