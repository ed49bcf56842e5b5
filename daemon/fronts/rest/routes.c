#include "daemon/fronts/rest/routes.h"

#include "daemon/commit/request.h"

/* Room for a schema of tens of thousands of columns. */
#define DEFINITION_BYTES_MAX (8 * MIB)
/* About 100,000 actions. Parsed, a request takes some ten times its size. */
#define TRANSACTION_BYTES_MAX (64 * MIB)

const struct route routes[] = {
    {"GET", "/", ACCESS_PUBLIC, "", 0, get_root},
    {"GET", "/ui/{file}", ACCESS_PUBLIC, "", 0, get_dashboard_file},
    {"POST", "/", ACCESS_PUBLIC, "", 0, post_dynamodb},
    {"GET", "/healthz", ACCESS_PUBLIC, "", 0, get_health},
    {"GET", "/readyz", ACCESS_PUBLIC, "", 0, get_readiness},
    {"GET", "/openapi.yaml", ACCESS_PUBLIC, "", 0, get_openapi},
    {"GET", "/v1/status", ACCESS_PRINCIPAL, "", 0, get_status},
    {"GET", "/v1/overview", ACCESS_PRINCIPAL, "range ", 0, get_overview},
    {"GET", "/metrics", ACCESS_PRINCIPAL, "", 0, get_metrics},
    {"POST", "/v1/storages/{name}/takeover", ACCESS_PRINCIPAL, "", KIB, post_takeover},
    {"POST", "/v1/storages/{name}/probe", ACCESS_PRINCIPAL, "", KIB, post_probe},
    {"POST", "/v1/backup", ACCESS_PRINCIPAL, "", KIB, post_backup},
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
    {"POST", "/v1/tables/{name}/append", ACCESS_PRINCIPAL, "merge_schema create ", 0, post_append},
    {"POST", "/v1/tables/{name}/restore", ACCESS_WRITE_TABLE, "", KIB, post_restore},
    {"POST", "/v1/tables/{name}/alter", ACCESS_WRITE_TABLE, "", DEFINITION_BYTES_MAX, post_alter},
    {"POST", "/v1/tables/{name}/jobs", ACCESS_READ_TABLE, "", MIB, post_job},
    {"GET", "/v1/tables/{name}/health", ACCESS_READ_TABLE, "", 0, get_table_health},
    {"GET", "/v1/tables/{name}/plan", ACCESS_READ_TABLE, "", 0, get_table_plan},
    {"GET", "/v1/tables/{name}/holds", ACCESS_READ_TABLE, "", 0, get_holds},
    {"POST", "/v1/tables/{name}/holds", ACCESS_WRITE_TABLE, "", 16 * KIB, post_hold},
    {"DELETE", "/v1/tables/{name}/holds", ACCESS_WRITE_TABLE, "hold ", 0, delete_hold},
    {"GET", "/v1/tables/{name}/pins", ACCESS_READ_TABLE, "", 0, get_pins},
    {"POST", "/v1/tables/{name}/pins", ACCESS_WRITE_TABLE, "", 16 * KIB, post_pin},
    {"DELETE", "/v1/tables/{name}/pins", ACCESS_WRITE_TABLE, "pin ", 0, delete_pin},
    {"POST", "/v1/tables/{name}/freeze", ACCESS_ADMIN_TABLE, "", KIB, post_freeze},
    {"POST", "/v1/tables/{name}/unfreeze", ACCESS_ADMIN_TABLE, "", KIB, post_unfreeze},
    {"POST", "/v1/tables/{name}/adopt", ACCESS_ADMIN_TABLE, "", KIB, post_adopt},
    {"POST", "/v1/tables/{name}/release", ACCESS_ADMIN_TABLE, "", KIB, post_release},
    {"GET", "/v1/tables/{name}/bypasses", ACCESS_READ_TABLE, "limit ", 0, get_bypasses},
    {"GET", "/v1/dropped", ACCESS_PRINCIPAL, "table limit page_token ", 0, get_dropped},
    {"POST", "/v1/dropped/{id}/undrop", ACCESS_PRINCIPAL, "", 4 * KIB, post_undrop},
    {"GET", "/v1/jobs", ACCESS_PRINCIPAL, "table state limit page_token ", 0, get_jobs},
    {"GET", "/v1/jobs/{id}", ACCESS_PRINCIPAL, "wait ", 0, get_job},
    {"POST", "/v1/jobs/{id}/cancel", ACCESS_PRINCIPAL, "", KIB, post_cancel},
    {"GET", "/v1/audit", ACCESS_PRINCIPAL, "table principal limit page_token ", 0, get_audit},
    {"GET", "/v1/plan", ACCESS_PRINCIPAL, "limit page_token ", 0, get_plan},
    {"POST", "/v1/convert", ACCESS_PRINCIPAL, "", MIB, post_convert},
    {"POST", "/v1/discover", ACCESS_PRINCIPAL, "", 16 * KIB, post_discover},
    {"PUT", "/v1/log", ACCESS_PRINCIPAL, "path ", COMMIT_BYTES_MAX, put_log},
};

const size_t route_count = ARRAY_LEN(routes);
