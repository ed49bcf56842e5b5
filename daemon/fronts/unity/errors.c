/* What an error is called in each family of routes. Clients decide by these words and statuses. */
#include "daemon/fronts/unity/routes.h"
#include "daemon/fronts/unity/unity.h"

struct wording {
    const char *word;
    unsigned status; /* 0 keeps the kind's own */
};

/* The first row that fits counts: by the kind's code, or without one by its status. */
static const struct {
    const char *code;
    unsigned status;
    struct wording classic, delta;
} wordings[] = {
    {"TABLE_NOT_FOUND", 0, {"TABLE_NOT_FOUND", 0}, {"NoSuchTableException", 0}},
    {"SCHEMA_NOT_FOUND", 0, {"SCHEMA_NOT_FOUND", 0}, {"NoSuchSchemaException", 0}},
    {"CATALOG_NOT_FOUND", 0, {"CATALOG_NOT_FOUND", 0}, {"NoSuchCatalogException", 0}},
    {"TABLE_ALREADY_EXISTS", 0, {"TABLE_ALREADY_EXISTS", 400}, {"AlreadyExistsException", 0}},
    {"SCHEMA_ALREADY_EXISTS", 0, {"SCHEMA_ALREADY_EXISTS", 400}, {"AlreadyExistsException", 0}},
    {"CATALOG_ALREADY_EXISTS", 0, {"CATALOG_ALREADY_EXISTS", 400}, {"AlreadyExistsException", 0}},
    {"ALREADY_EXISTS", 0, {"ALREADY_EXISTS", 0}, {"AlreadyExistsException", 0}},
    {"LOCATION_OVERLAP", 0, {"INVALID_ARGUMENT", 400}, {"InvalidParameterValueException", 400}},
    {"VERSION_EXISTS", 0, {"ALREADY_EXISTS", 0}, {"CommitVersionConflictException", 0}},
    {"TABLE_CHANGED", 0, {"ABORTED", 0}, {"UpdateRequirementConflictException", 0}},
    {"COMMIT_OUTCOME_UNKNOWN", 0, {"INTERNAL", 500}, {"CommitStateUnknownException", 500}},
    {NULL, 401, {"UNAUTHENTICATED", 0}, {"NotAuthorizedException", 0}},
    {NULL, 403, {"PERMISSION_DENIED", 0}, {"PermissionDeniedException", 0}},
    {NULL, 404, {"NOT_FOUND", 0}, {"NotFoundException", 0}},
    {NULL, 405, {"UNIMPLEMENTED", 0}, {"BadRequestException", 0}},
    /* A client takes any 409 for a lost race, and tries the next version. */
    {NULL, 409, {"FAILED_PRECONDITION", 400}, {"BadRequestException", 400}},
    {NULL, 422, {"FAILED_PRECONDITION", 400}, {"BadRequestException", 400}},
    {NULL, 400, {"INVALID_ARGUMENT", 0}, {"InvalidParameterValueException", 0}},
    {NULL, 413, {"INVALID_ARGUMENT", 0}, {"InvalidParameterValueException", 0}},
    {NULL, 503, {"UNAVAILABLE", 0}, {"InternalServerErrorException", 0}},
    {NULL, 0, {"INTERNAL", 0}, {"InternalServerErrorException", 0}},
};

static bool fits(size_t row, const struct error_kind *kind)
{
    if (wordings[row].code)
        return text_equal(wordings[row].code, kind->code);
    return wordings[row].status == 0 || wordings[row].status == kind->status;
}

json_t *unity_describe_error(const struct front_call *call, const struct error *err,
                             unsigned *status)
{
    bool delta = text_after(http_request(call->exchange)->raw_path, UNITY_PREFIX "/delta/v1/");
    size_t row = 0;

    while (!fits(row, err->kind))
        row++;
    const struct wording *wording = delta ? &wordings[row].delta : &wordings[row].classic;
    if (wording->status != 0)
        *status = wording->status;
    if (delta)
        return json_pack("{s{ss ss si}}", "error", "message", err->message, "type", wording->word,
                         "code", (int)*status);
    return json_pack("{ss ss s[{ss ss}]}", "error_code", wording->word, "message", err->message,
                     "details", "@type", "google.rpc.ErrorInfo", "reason", err->kind->code);
}
