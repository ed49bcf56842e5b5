/* What an error is called in Iceberg's API. Clients decide by the status, and some by the type. */
#include "daemon/fronts/iceberg/routes.h"

#define READ_ONLY                                                                               \
    "this Iceberg catalog is read-only: it shows Delta tables, so create, change or drop them " \
    "with a Delta client or deltactl"
#define NO_OAUTH "deltad issues no OAuth tokens: give the client a principal's secret as the token"

const struct error_kind iceberg_no_warehouse = {"CATALOG_NOT_FOUND", 404};
const struct error_kind iceberg_no_namespace = {"SCHEMA_NOT_FOUND", 404};

/* The first row that fits counts: by the kind's code, or without one by its status. */
static const struct wording {
    const char *code;
    unsigned status;
    const char *type;
    unsigned new_status; /* 0 keeps the kind's own */
} wordings[] = {
    {"TABLE_NOT_FOUND", 0, "NoSuchTableException", 0},
    {"SCHEMA_NOT_FOUND", 0, "NoSuchNamespaceException", 0},
    {"CATALOG_NOT_FOUND", 0, "NoSuchWarehouseException", 0},
    {NULL, 400, "BadRequestException", 0},
    {NULL, 401, "NotAuthorizedException", 0},
    {NULL, 403, "ForbiddenException", 0},
    {NULL, 404, "NotFoundException", 0},
    {NULL, 405, "UnsupportedOperationException", 0},
    /* To a client, 409 is a lost commit. */
    {NULL, 409, "BadRequestException", 400},
    {NULL, 413, "BadRequestException", 0},
    {NULL, 422, "BadRequestException", 400},
    {NULL, 503, "ServiceUnavailableException", 0},
    {NULL, 0, "InternalServerError", 0},
};

static bool fits(const struct wording *wording, const struct error_kind *kind)
{
    if (wording->code)
        return text_equal(wording->code, kind->code);
    return wording->status == 0 || wording->status == kind->status;
}

/* No route changes anything, so it is refused before its body is read. */
static bool is_write(const struct front_call *call, const struct error *err)
{
    const char *method = http_request(call->exchange)->method;

    return !api_of(call)->route &&
           (err->kind == ERR_NOT_FOUND || err->kind == ERR_METHOD_NOT_ALLOWED) &&
           !text_equal(method, "GET") && !text_equal(method, "HEAD");
}

/* Clients ask for names that deltad does not allow, to learn whether such a table exists. */
static bool is_impossible_table(const struct front_call *call, const struct error *err)
{
    const struct api_route *route = api_of(call)->route;

    return route && route->access == ACCESS_READ_TABLE && call->json && !call->name &&
           err->kind == ERR_INVALID_ARGUMENT;
}

json_t *iceberg_describe_error(const struct front_call *call, const struct error *err,
                               unsigned *status)
{
    const struct wording *wording = wordings;
    struct error shown = *err;

    if (is_write(call, err)) {
        bool is_oauth = text_ends_with(http_request(call->exchange)->raw_path, "/oauth/tokens");

        error_format(&shown, ERR_METHOD_NOT_ALLOWED, "%s", is_oauth ? NO_OAUTH : READ_ONLY);
    }
    if (is_impossible_table(call, err))
        shown.kind = ERR_TABLE_NOT_FOUND;
    /* A client would take a missing file for a missing table. */
    if (call->location && shown.kind->status == 404 && shown.kind != ERR_TABLE_NOT_FOUND)
        shown.kind = ERR_INTERNAL;
    while (!fits(wording, shown.kind))
        wording++;
    *status = wording->new_status != 0 ? wording->new_status : shown.kind->status;
    return json_pack("{s{ss ss si}}", "error", "message", shown.message, "type", wording->type,
                     "code", (int)*status);
}
