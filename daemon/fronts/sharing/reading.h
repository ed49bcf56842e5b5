/* One request for a table's lines. It takes two passes, since a refusal must come before the
 * status: a survey of all that the reply stands on, and then the reply. */
#pragma once

#include "daemon/fronts/api/call.h"
#include "daemon/fronts/links/link.h"
#include "daemon/fronts/sharing/range.h"
#include "proto/sharing/hints.h"
#include "proto/sharing/lines.h"

enum reading_kind {
    READING_METADATA,
    READING_SNAPSHOT,
    READING_DATA_CHANGES, /* a query with `startingVersion` */
    READING_CHANGE_FEED,
};

/* The call owns it. The call's `state` is the version asked for, or the first of the range. */
struct reading {
    enum reading_kind kind;
    struct capabilities client;
    const char *id_scheme; /* the header `fileidhash`, or NULL */
    bool travels;          /* a version or a time was given */
    bool wants_refresh_token;
    bool historical_metadata;
    bool historical_protocol;
    struct range range;
    bool first_by_time; /* the range's bound is a time, until it is resolved */
    bool last_by_time;

    /* What the survey finds. */
    struct table_config *last_config;
    unsigned needs;               /* as for sharing_choose_format() */
    bool lacks_sizes;             /* some remove has none */
    struct foreign_paths outside; /* the folders of files outside the table */

    /* How far the reply is. */
    struct link_issuer issuer;
    struct line_writer writer;
    struct hints *hints;
    size_t cursor;
    bool begun;
    struct buf *out; /* while a piece is being made */
};

static inline struct reading *reading_of(const struct front_call *call)
{
    return api_of(call)->own;
}

static inline bool reading_is_range(const struct reading *reading)
{
    return reading->kind == READING_DATA_CHANGES || reading->kind == READING_CHANGE_FEED;
}

/* Work, in survey.c. */
call_handler reading_survey;
/* After it, in reply.c. */
call_handler reading_reply;

void sharing_add_version(struct front_call *call, int64_t version);
