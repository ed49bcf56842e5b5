#include "daemon/fronts/gateway/store_reply.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* NoSuchBucket is here because a client would read its 404 as "the object is absent". */
#define REFUSAL_CODES                                                                          \
    "AccessDenied Authorization* Signature* InvalidAccessKeyId InvalidSecurity InvalidToken* " \
    "ExpiredToken TokenRefreshRequired MissingSecurity* RequestTimeTooSkewed NoSuchBucket "    \
    "InvalidRegion IllegalLocationConstraintException"
#define PASSING_CODES "RequestTimeout SlowDown InternalError ServiceUnavailable IncompleteBody"
/* For an error inside a 200. */
#define CLIENT_CODES "InvalidPart InvalidPartOrder EntityTooSmall InvalidRequest BadDigest"

static bool is_plain_code(const struct s3_call *call, const char *code)
{
    if (!code || *code == '\0' || transfer_is_quoted(call->transfer, code))
        return false;
    for (; *code; code++)
        if (!isalnum((unsigned char)*code))
            return false;
    return true;
}

static unsigned status_of_code(const char *code)
{
    if (text_equal(code, "PreconditionFailed"))
        return 412;
    if (word_listed("NoSuchKey NoSuchUpload", code))
        return 404;
    return word_listed(CLIENT_CODES, code) ? 400 : 500;
}

void store_fault_read(const struct s3_call *call, unsigned status, const struct xml_node *error,
                      struct store_fault *ret_fault)
{
    const char *code = xml_text(error, "Code"), *message = xml_text(error, "Message");
    const char *storage = call->storage->config->name;
    bool has_code = is_plain_code(call, code);

    store_note_answer(call->storage->store, status, has_code ? code : "");
    code = has_code ? code : "UnknownError";
    status = status / 100 == 2 ? status_of_code(code) : status;
    *ret_fault = (struct store_fault){.status = status};
    snprintf(ret_fault->code, sizeof(ret_fault->code), "%s", code);

    bool is_bare_head = text_equal(call->operation->method, "HEAD") && status != 400;
    if (status / 100 == 3 || status == 401 || status == 403 || word_listed(REFUSAL_CODES, code))
        error_format(&ret_fault->err, ERR_STORE_REFUSED,
                     "storage '%s' refused deltad (%u %s); check its bucket, region, credentials "
                     "and quota",
                     storage, status, code);
    else if ((status >= 500 && status != 501) || status == 408 || status == 429 ||
             word_listed(PASSING_CODES, code) || strstr(code, "Quota") ||
             (status == 404 && !has_code && !is_bare_head))
        error_format(&ret_fault->err, ERR_STORE_UNAVAILABLE, "storage '%s' is unavailable (%u %s)",
                     storage, status, code);
    else if (message && !transfer_is_quoted(call->transfer, message))
        error_format(&ret_fault->err, NULL, "%s", message);
    else
        error_format(&ret_fault->err, NULL, "storage '%s' answered %u %s", storage, status, code);
}

static bool may_fail_inside_success(const struct operation *operation)
{
    return operation->copies || text_equal(operation->method, "POST");
}

bool store_reply_failed(struct s3_call *call, struct store_fault *ret_fault)
{
    const struct transfer_reply *reply = transfer_reply(call->transfer);
    bool succeeded = reply->status / 100 == 2;
    CLEANUP(xml_freep) struct xml_node *root = NULL;
    struct error ignored;

    if (reply->err) {
        *ret_fault = (struct store_fault){.err = *reply->err};
        error_prefix(&ret_fault->err, "storage '%s'", call->storage->config->name);
        return true;
    }
    if (succeeded && !may_fail_inside_success(call->operation))
        return false;
    if (reply->body.length > 0)
        xml_parse(reply->body.data, reply->body.length, &root, &ignored);
    if (succeeded && (!root || !text_equal(root->name, "Error")))
        return false;
    store_fault_read(call, reply->status, root, ret_fault);
    return true;
}

void store_fault_reply(struct s3_call *call, const struct store_fault *fault)
{
    if (fault->err.kind)
        s3_call_fail(call, &fault->err);
    else
        s3_call_reply_error(call, fault->status, fault->code, fault->err.message);
}

int store_reply_parse(struct s3_call *call, struct xml_node **ret_root, struct error *err)
{
    const struct buf *body = &transfer_reply(call->transfer)->body;

    if (xml_parse(buf_text(body), body->length, ret_root, err) < 0)
        return error_set(err, ERR_STORE_UNAVAILABLE, "storage '%s' sent a broken reply: %s",
                         call->storage->config->name, err->message);
    return 0;
}
