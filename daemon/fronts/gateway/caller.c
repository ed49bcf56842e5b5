#include "daemon/fronts/gateway/caller.h"

#include "daemon/access.h"
#include "lib/clock.h"

static const char *session_token(const struct http_request *request)
{
    const char *token = request_header(request, "x-amz-security-token");

    return token ? token : uri_query_get(&request->query, "X-Amz-Security-Token");
}

static int verify_vended(struct s3_call *call, const struct http_request *request,
                         struct error *err)
{
    if (vending_recognise(call->services, call->signature.key_id, session_token(request),
                          &call->holder, err) < 0)
        return -1;

    const struct key_holder *holder = call->holder;
    const char *previous = *holder->previous_secret.text ? holder->previous_secret.text : NULL;

    if (signature_verify(&call->signature, request, holder->secret.text, previous, err) < 0) {
        if (err->kind != ERR_S3_BAD_SIGNATURE)
            return -1;
        return error_set(err, ERR_S3_BAD_SIGNATURE,
                         "the signature does not match; a vended key ends with the secret that it "
                         "was asked for with, and no proxy may change the Host header or the path");
    }
    call->principal = &holder->principal;
    call->authenticated = true;
    if (clock_wall_ms() >= holder->terms.expires_ms)
        return error_set(err, ERR_S3_EXPIRED_TOKEN, "the vended key expired at %s; ask for another",
                         time_format(holder->terms.expires_ms).text);
    return 0;
}

static int verify_principal(struct s3_call *call, const struct http_request *request,
                            struct error *err)
{
    call->principal = access_by_name(call->services->config, call->signature.key_id);
    /* The key id is not quoted: a secret in the wrong field would land in the client's log. */
    if (!call->principal)
        return error_set(err, ERR_S3_UNKNOWN_KEY_ID,
                         "the access key id is not the name of a [principal] of deltad");
    return signature_verify(&call->signature, request, call->principal->secret,
                            call->principal->previous_secret, err);
}

/* No signature is asked for, but a vended key is held to its terms, as it will be once there are
 * principals. */
static int admit_anonymous(struct s3_call *call, const struct http_request *request,
                           struct error *err)
{
    if (access_anonymous(request_header(request, "Host"), request_header(request, "Origin"),
                         &call->principal, err) < 0)
        return -1;
    if (!session_token(request))
        return 0;

    struct error fault;
    bool parsed =
        signature_parse(&call->signature, &s3_signing, request, clock_wall_ms(), &fault) == 0;

    if (!call->signature.key_id || !vending_is_key_id(call->signature.key_id))
        return 0;
    if (parsed)
        return verify_vended(call, request, err);
    *err = fault;
    return -1;
}

static int admit_signed(struct s3_call *call, const struct http_request *request, struct error *err)
{
    if (signature_parse(&call->signature, &s3_signing, request, clock_wall_ms(), err) < 0)
        return -1;
    return vending_is_key_id(call->signature.key_id) ? verify_vended(call, request, err)
                                                     : verify_principal(call, request, err);
}

int caller_authenticate(struct s3_call *call, struct error *err)
{
    const struct http_request *request = http_request(call->exchange);
    const struct config *config = call->services->config;

    if ((config->principal_count == 0 ? admit_anonymous(call, request, err)
                                      : admit_signed(call, request, err)) < 0)
        return -1;
    call->authenticated = true;
    return 0;
}
