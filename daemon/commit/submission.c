#include "daemon/commit/submission.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void submission_free(struct submission *submission)
{
    if (!submission)
        return;
    free(submission->table);
    transaction_free(submission->transaction);
    buf_done(&submission->bytes);
    outline_done(&submission->outline);
    text_list_done(&submission->headers);
    text_list_done(&submission->keys);
    free(submission);
}

struct digest token_of(const char *table, const char *principal, const char *given,
                       const struct digest *content)
{
    struct digest_text derived = digest_hex(content);
    const char *parts[] = {table, principal, given ? "given" : "derived",
                           given ? given : derived.text};

    return digest_of_texts(parts, ARRAY_LEN(parts));
}

static void set_token(struct submission *submission, const struct principal *principal,
                      const char *given)
{
    submission->token_kind = given ? TOKEN_GIVEN : TOKEN_DERIVED;
    submission->token = token_of(submission->table, principal->name, given, &submission->content);
}

int submission_for_put(const struct put_request *request, struct buf *bytes,
                       struct submission **ret_submission, struct error *err)
{
    CLEANUP(submission_freep) struct submission *put = xcalloc(1, sizeof(*put));

    put->kind = SUBMISSION_PUT;
    put->table = xstrdup(request->table);
    put->version = request->version;
    put->bytes = buf_move(bytes);
    put->token_in_log = request->token_in_log;
    put->by_catalog = request->by_catalog;
    put->accept_identical = request->accept_identical;
    if (outline_read(&put->outline, put->table, put->version, buf_text(&put->bytes),
                     put->bytes.length, err) < 0)
        return -1;
    for (const char *const *text = request->headers; text && *text; text++)
        text_list_add(&put->headers, xstrdup(*text));

    put->digest = digest_of(put->bytes.data, put->bytes.length);
    CLEANUP(freep)
    char *content = xasprintf("%" PRId64 " %s", put->version, digest_hex(&put->digest).text);
    put->content = request->content ? *request->content : digest_of(content, strlen(content));
    set_token(put, request->principal, request->token);
    *ret_submission = TAKE(put);
    return 0;
}

int submission_for_commit(const struct commit_request *request, struct buf *body,
                          struct submission **ret_submission, struct error *err)
{
    CLEANUP(submission_freep) struct submission *commit = xcalloc(1, sizeof(*commit));
    CLEANUP(buf_done) struct buf text = buf_move(body);
    const struct author author = {.principal = request->principal->name,
                                  .idempotency_key = request->idempotency_key,
                                  .is_worker = request->from_worker,
                                  .content = request->content};
    json_auto_t *json = NULL;

    commit->kind = SUBMISSION_COMMIT;
    commit->table = xstrdup(request->table);
    if (json_parse_object(buf_text(&text), text.length, &json, err) < 0)
        return error_wrap(err, "the request's body");
    if (transaction_parse(json, commit->table, &author, &commit->transaction, err) < 0)
        return -1;

    /* Two writers may well ask for the same removal, and the second must then conflict. It takes a
     * `txn` action or a new file's name for the content to name one intent. */
    const struct transaction_traits *traits = transaction_traits(commit->transaction);
    commit->content = request->content ? *request->content : traits->digest;
    if (request->idempotency_key || traits->has_txn || traits->has_adds)
        set_token(commit, request->principal, request->idempotency_key);
    if (commit->token_kind == TOKEN_DERIVED && !traits->has_txn &&
        traits->read_version == NO_READ_VERSION)
        commit->token_kind = TOKEN_TENTATIVE;
    *ret_submission = TAKE(commit);
    return 0;
}

int submission_for_create(const struct commit_request *request,
                          const struct table_definition *definition, int64_t now_ms,
                          struct submission **ret_submission, struct error *err)
{
    const struct put_request put = {.principal = request->principal, .table = request->table};
    const struct author author = {.principal = request->principal->name};
    CLEANUP(buf_done) struct buf bytes = {0};

    /* Each attempt has a new table id and time, so a retry is known by its definition instead. */
    json_auto_t *asked = json_pack("[O?O?O?]", definition->schema, definition->partition_columns,
                                   definition->properties);
    json_append(&bytes, asked);
    struct digest content = digest_of(bytes.data, bytes.length);
    buf_done(&bytes);

    if (table_create_commit(definition, &author, now_ms, &bytes, err) < 0 ||
        submission_for_put(&put, &bytes, ret_submission, err) < 0)
        return -1;
    (*ret_submission)->content = content;
    set_token(*ret_submission, request->principal, NULL);
    return 0;
}

struct submission *submission_for_recall(const struct put_request *request)
{
    struct submission *recall = xcalloc(1, sizeof(*recall));

    recall->kind = SUBMISSION_RECALL;
    recall->table = xstrdup(request->table);
    recall->version = request->content ? NO_VERSION : request->version;
    if (request->content)
        recall->content = *request->content;
    set_token(recall, request->principal, request->token);
    return recall;
}

struct submission *submission_for_drain(const char *table)
{
    struct submission *drain = xcalloc(1, sizeof(*drain));

    drain->kind = SUBMISSION_DRAIN;
    drain->table = xstrdup(table);
    return drain;
}

struct submission *submission_for_condemn(const char *table, const struct log_anchor *plan,
                                          struct text_list *keys)
{
    struct submission *condemnation = xcalloc(1, sizeof(*condemnation));

    condemnation->kind = SUBMISSION_CONDEMN;
    condemnation->table = xstrdup(table);
    condemnation->plan = *plan;
    condemnation->keys = *keys;
    *keys = (struct text_list){0};
    return condemnation;
}

const struct text_list *submission_foreign_paths(const struct submission *submission)
{
    if (submission->transaction)
        return &transaction_traits(submission->transaction)->foreign_paths;
    return &submission->outline.foreign_paths;
}

bool submission_is_batchable(const struct submission *submission)
{
    return submission->transaction && transaction_traits(submission->transaction)->batchable;
}

void submission_accept(struct submission *submission, int64_t version, const char *etag)
{
    submission->verdict = VERDICT_ACCEPTED;
    submission->accepted_version = version;
    snprintf(submission->etag, sizeof(submission->etag), "%s", etag);
}

void submission_refuse(struct submission *submission, const struct error *refusal)
{
    submission->verdict = VERDICT_REFUSED;
    submission->refusal = *refusal;
}
