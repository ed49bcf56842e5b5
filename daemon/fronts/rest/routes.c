#include "daemon/fronts/rest/routes.h"

#include "daemon/commit/request.h"

/* Room for a schema of tens of thousands of columns. */
#define DEFINITION_BYTES_MAX (8 * MIB)
/* About 100,000 actions. Parsed, a request takes some ten times its size. */
#define TRANSACTION_BYTES_MAX (64 * MIB)

const struct route routes[] = {
    {"GET", "/", ACCESS_PUBLIC, "", 0, get_index},
    {"POST", "/", ACCESS_PUBLIC, "", 0, post_dynamodb},
    {"GET", "/healthz", ACCESS_PUBLIC, "", 0, get_health},
    {"GET", "/readyz", ACCESS_PUBLIC, "", 0, get_readiness},
    {"GET", "/openapi.yaml", ACCESS_PUBLIC, "", 0, get_openapi},
    {"GET", "/v1/status", ACCESS_PRINCIPAL, "", 0, get_status},
    {"POST", "/v1/storages/{name}/takeover", ACCESS_PRINCIPAL, "", KIB, post_takeover},
    {"POST", "/v1/storages/{name}/probe", ACCESS_PRINCIPAL, "", KIB, post_probe},
    {"GET", "/v1/tables", ACCESS_PRINCIPAL, "limit page_token ", 0, get_tables},
    {"POST", "/v1/tables", ACCESS_PRINCIPAL, "", DEFINITION_BYTES_MAX, post_table},
    {"GET", "/v1/tables/{name}", ACCESS_READ_TABLE, "", 0, get_table},
    {"DELETE", "/v1/tables/{name}", ACCESS_WRITE_TABLE, "", 0, delete_table},
    {"GET", "/v1/tables/{name}/snapshot", ACCESS_READ_TABLE, "version timestamp ", 0, get_snapshot},
    {"GET", "/v1/tables/{name}/files", ACCESS_READ_TABLE, "version timestamp where ", 0, get_files},
    {"GET", "/v1/tables/{name}/history", ACCESS_READ_TABLE, "limit page_token ", 0, get_history},
    {"GET", "/v1/tables/{name}/changes", ACCESS_READ_TABLE, "from wait limit ", 0, get_changes},
    {"POST", "/v1/tables/{name}/commits", ACCESS_WRITE_TABLE, "", TRANSACTION_BYTES_MAX,
     post_commit},
    {"POST", "/v1/tables/{name}/freeze", ACCESS_ADMIN_TABLE, "", KIB, post_freeze},
    {"POST", "/v1/tables/{name}/unfreeze", ACCESS_ADMIN_TABLE, "", KIB, post_unfreeze},
    {"POST", "/v1/tables/{name}/adopt", ACCESS_ADMIN_TABLE, "", KIB, post_adopt},
    {"POST", "/v1/tables/{name}/release", ACCESS_ADMIN_TABLE, "", KIB, post_release},
    {"GET", "/v1/tables/{name}/bypasses", ACCESS_READ_TABLE, "limit ", 0, get_bypasses},
    {"POST", "/v1/discover", ACCESS_PRINCIPAL, "", 16 * KIB, post_discover},
    {"PUT", "/v1/log", ACCESS_PRINCIPAL, "path ", COMMIT_BYTES_MAX, put_log},
};

const size_t route_count = ARRAY_LEN(routes);
