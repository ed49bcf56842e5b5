#include "daemon/fronts/gateway/s3_error.h"

#include <ctype.h>
#include <string.h>

#include "daemon/errors.h"
#include "lib/xml.h"

#define DEFINE(name, code, status) const struct error_kind ERR_##name[1] = {{code, status}};
S3_ERROR_KINDS(DEFINE)

#define LIST(name, code, status) ERR_##name,
static const struct error_kind *const s3_kinds[] = {S3_ERROR_KINDS(LIST)};

const struct signed_service s3_signing = {
    .name = "s3",
    .streams_bodies = true,
    .denied = ERR_S3_ACCESS_DENIED,
    .unsupported = ERR_S3_INVALID_REQUEST,
    .ambiguous = ERR_S3_INVALID_ARGUMENT,
    .malformed = ERR_S3_BAD_AUTHORIZATION,
    .malformed_url = ERR_S3_BAD_PRESIGNING,
    .skewed = ERR_S3_CLOCK_SKEW,
    .mismatched = ERR_S3_BAD_SIGNATURE,
};

const struct error_kind *s3_error_kind(const struct error_kind *kind)
{
    for (size_t i = 0; i < ARRAY_LEN(s3_kinds); i++)
        if (kind == s3_kinds[i])
            return kind;
    if (kind == ERR_VERSION_EXISTS)
        return ERR_S3_PRECONDITION_FAILED;
    if (kind == ERR_TOO_LARGE)
        return ERR_S3_ENTITY_TOO_LARGE;
    if (kind == ERR_LOCATION_OUTSIDE_STORAGE || kind->status == 401 || kind->status == 403)
        return ERR_S3_ACCESS_DENIED;
    if (kind->status == 503)
        return ERR_S3_UNAVAILABLE;
    return kind->status >= 500 ? ERR_S3_INTERNAL : ERR_S3_INVALID_REQUEST;
}

void s3_error_fields(struct buf *out, const char *code, const char *message)
{
    /* A message may quote a key, and XML 1.0 cannot carry control characters even escaped. */
    CLEANUP(freep) char *printable = xmemdup(message, strlen(message));

    for (char *at = printable; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    xml_element(out, "Code", code);
    xml_element(out, "Message", printable);
}
