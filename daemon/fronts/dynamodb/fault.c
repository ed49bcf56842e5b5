#include "daemon/fronts/dynamodb/fault.h"

#include "daemon/errors.h"

#define DEFINE(name, code, status) const struct error_kind ERR_##name[1] = {{code, status}};
DDB_ERROR_KINDS(DEFINE)

#define LIST(name, code, status) ERR_##name,
static const struct error_kind *const ddb_kinds[] = {DDB_ERROR_KINDS(LIST)};

const struct signed_service ddb_signing = {
    .name = "dynamodb",
    .denied = ERR_DDB_INCOMPLETE_SIGNATURE,
    .unsupported = ERR_DDB_INCOMPLETE_SIGNATURE,
    .ambiguous = ERR_DDB_INCOMPLETE_SIGNATURE,
    .malformed = ERR_DDB_INCOMPLETE_SIGNATURE,
    .malformed_url = ERR_DDB_INCOMPLETE_SIGNATURE,
    .skewed = ERR_DDB_BAD_SIGNATURE,
    .mismatched = ERR_DDB_BAD_SIGNATURE,
};

const struct error_kind *ddb_error_kind(const struct error_kind *kind)
{
    for (size_t i = 0; i < ARRAY_LEN(ddb_kinds); i++)
        if (kind == ddb_kinds[i])
            return kind;
    if (kind == ERR_VERSION_EXISTS)
        return ERR_DDB_CONDITION_FAILED;
    if (kind->status == 401 || kind->status == 403)
        return ERR_DDB_ACCESS_DENIED;
    return kind->status >= 500 ? ERR_DDB_UNAVAILABLE : ERR_DDB_VALIDATION;
}
