/* What a front asks of the sequencer, and what it hears back. */
#pragma once

#include "daemon/config/config.h"
#include "lib/digest.h"

#define COMMIT_BYTES_MAX (256 * MIB)
#define IDEMPOTENCY_KEY_BYTES_MAX 255

/* The way by which a commit came. */
enum commit_front {
    FRONT_REST,
    FRONT_LOG,
    FRONT_GATEWAY,
    FRONT_DYNAMODB,
    FRONT_UNITY,
    FRONT_MAINTENANCE,
    FRONT_COUNT,
};

static inline const char *commit_front_name(enum commit_front front)
{
    static const char *const names[FRONT_COUNT] = {
        [FRONT_REST] = "rest",         [FRONT_LOG] = "log",     [FRONT_GATEWAY] = "gateway",
        [FRONT_DYNAMODB] = "dynamodb", [FRONT_UNITY] = "unity", [FRONT_MAINTENANCE] = "maintenance",
    };

    return names[front];
}

struct commit_answer {
    const struct error *err; /* NULL: the commit is in the bucket */
    int64_t version;
    const char *etag;            /* of the commit's object; "" if that has been cleaned up */
    struct text_list *condemned; /* the keys that may be deleted, which the callee may take */
};

typedef void commit_done_fn(void *context, const struct commit_answer *answer);

struct put_request {
    enum commit_front front;
    const struct principal *principal;
    const char *table; /* a location */
    int64_t version;
    const char *token; /* the front's own mark of a retry, or NULL */
    /* With a token: what a retry must ask for again, if not the same bytes. May be NULL. */
    const struct digest *content;
    /* An unconditional write: the same bytes already there are a success, whoever wrote them. */
    bool accept_identical;
    bool token_in_log; /* deltad made the bytes, with the token and `content` in `commitInfo` */
    bool by_catalog;   /* a staged commit, or deltad's own: a managed table takes no other */
    const char *const *headers; /* as in struct store_write */
    const char *name;           /* for a table that has none yet; NULL for one made from its path */
};

struct commit_request {
    enum commit_front front;
    const struct principal *principal;
    const char *table;           /* a location */
    const char *idempotency_key; /* or NULL */
    /* With a key: what a retry must ask for again, if not the same actions. May be NULL. */
    const struct digest *content;
    bool from_worker; /* see struct author */
};
