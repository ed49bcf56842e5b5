/* What the two families' commit routes share. */
#pragma once

#include "daemon/commit/request.h"
#include "daemon/fronts/api/call.h"

/* Its name is borrowed from the request. */
struct named_commit {
    int64_t version;
    const char *file_name; /* NULL if the request has no commit */
};

/* The staged file says all else that the request does. */
int named_commit_read(const json_t *commit, const char *file_name_key,
                      struct named_commit *ret_commit, struct error *err);

int check_managed(const struct table *table, struct error *err);
/* Refuses a request that carries UniForm's metadata, which deltad does not keep. */
int check_no_uniform(const json_t *request, struct error *err);
/* A client may say that it has published any version that exists, since deltad did so before. */
int check_published(int64_t version, int64_t newest_version, struct error *err);

/* Commits to the table at `location`, and on success calls `then`. Returns 0. */
int call_commit_staged(struct front_call *call, const struct named_commit *commit,
                       call_handler *then);
/* Its commit_done_fn, for a call whose `then` is set. */
void call_committed(void *context, const struct commit_answer *answer);
/* Fails the call, with a kind of error that does not say that its commit was refused. */
void call_fail_unsure(struct front_call *call, const struct error *cause);
