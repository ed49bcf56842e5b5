#include "daemon/state/schema.h"

#include <inttypes.h>

/* A released step never changes: add another. */
static const char *const steps[] = {
    "CREATE TABLE daemon (id TEXT NOT NULL) STRICT;"
    "INSERT INTO daemon VALUES (lower(hex(randomblob(16))));"

    "CREATE TABLE tables ("
    "  name TEXT PRIMARY KEY,"
    "  location TEXT NOT NULL UNIQUE,"
    "  version INTEGER NOT NULL,"
    "  mode INTEGER NOT NULL," /* enum table_mode */
    "  adopted_version INTEGER NOT NULL"
    ") STRICT;"

    "CREATE TABLE claims ("
    "  location TEXT PRIMARY KEY,"
    "  version INTEGER NOT NULL,"
    "  previous_mark BLOB," /* NULL if the version before has no commit file */
    "  previous_etag TEXT NOT NULL,"
    "  headers BLOB NOT NULL," /* names and values, each ended by a NUL */
    "  digest BLOB NOT NULL,"
    "  bytes BLOB NOT NULL"
    ") STRICT;"

    "CREATE TABLE stray_puts ("
    "  location TEXT PRIMARY KEY,"
    "  version INTEGER NOT NULL,"
    "  until_ms INTEGER NOT NULL"
    ") STRICT;"

    "CREATE TABLE receipts ("
    "  id INTEGER PRIMARY KEY," /* grows with time */
    "  token BLOB NOT NULL UNIQUE,"
    "  content_digest BLOB NOT NULL,"
    "  location TEXT NOT NULL,"
    "  version INTEGER NOT NULL,"
    "  commit_digest BLOB NOT NULL,"
    "  standing INTEGER NOT NULL DEFAULT 0," /* enum receipt_standing */
    "  created_ms INTEGER NOT NULL"
    ") STRICT;"
    "CREATE INDEX receipts_by_version ON receipts (location, version);",

    "ALTER TABLE tables ADD COLUMN created_here INTEGER NOT NULL DEFAULT 0;"

    "CREATE TABLE condemnations ("
    "  id INTEGER PRIMARY KEY,"
    "  location TEXT NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  marks BLOB NOT NULL" /* of the paths; see commit/condemned.h */
    ") STRICT;"
    "CREATE INDEX condemnations_by_table ON condemnations (location);"

    "CREATE TABLE holds ("
    "  location TEXT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  principal TEXT NOT NULL,"
    "  reason TEXT NOT NULL,"
    "  expires_ms INTEGER NOT NULL,"
    "  PRIMARY KEY (location, name)"
    ") STRICT;"

    "CREATE TABLE pins ("
    "  location TEXT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  principal TEXT NOT NULL,"
    "  reason TEXT NOT NULL,"
    "  expires_ms INTEGER NOT NULL," /* 0 for never */
    "  version INTEGER NOT NULL,"
    "  PRIMARY KEY (location, name)"
    ") STRICT;"

    "CREATE TABLE jobs (" /* as struct job_record */
    "  number INTEGER PRIMARY KEY,"
    "  id TEXT NOT NULL UNIQUE,"
    "  type TEXT NOT NULL,"
    "  table_name TEXT NOT NULL,"
    "  location TEXT NOT NULL,"
    "  principal TEXT NOT NULL,"
    "  scheduled INTEGER NOT NULL,"
    "  request TEXT NOT NULL,"
    "  token TEXT NOT NULL,"
    "  state INTEGER NOT NULL,"
    "  attempts INTEGER NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  started_ms INTEGER NOT NULL,"
    "  finished_ms INTEGER NOT NULL,"
    "  deleting_until_ms INTEGER NOT NULL,"
    "  result TEXT NOT NULL,"
    "  has_result_file INTEGER NOT NULL,"
    "  error_code TEXT NOT NULL,"
    "  error_status INTEGER NOT NULL,"
    "  error_message TEXT NOT NULL"
    ") STRICT;"

    "CREATE TABLE upkeep ("
    "  location TEXT PRIMARY KEY,"
    "  record TEXT NOT NULL" /* JSON: what the scheduler knows of the table */
    ") STRICT;",

    "CREATE TABLE seen_versions (" /* as struct seen_version */
    "  location TEXT PRIMARY KEY,"
    "  version INTEGER NOT NULL,"
    "  mark BLOB NOT NULL"
    ") STRICT, WITHOUT ROWID;"
    /* A small commit's mark is its digest. After a large one the log is read once. */
    "INSERT INTO seen_versions SELECT location, version, commit_digest FROM receipts"
    "  WHERE id IN (SELECT max(id) FROM receipts GROUP BY location);",

    "ALTER TABLE jobs ADD COLUMN request_id TEXT NOT NULL DEFAULT '';"

    "CREATE TABLE audit ("
    "  number INTEGER PRIMARY KEY,"
    "  shelf INTEGER NOT NULL," /* enum audit_shelf */
    "  place INTEGER NOT NULL," /* counts up within the shelf */
    "  table_name TEXT NOT NULL,"
    "  principal TEXT NOT NULL,"
    "  event TEXT NOT NULL" /* JSON, as the API shows it */
    ") STRICT;"
    "CREATE INDEX audit_by_shelf ON audit (shelf, place);"
    "CREATE INDEX audit_by_table ON audit (table_name);"
    "CREATE INDEX audit_by_principal ON audit (principal);"
    "CREATE INDEX audit_by_both ON audit (table_name, principal);",

    "CREATE TABLE mirror_records ("
    "  location TEXT NOT NULL,"
    "  kind TEXT NOT NULL,"
    "  key TEXT NOT NULL,"
    "  revision INTEGER NOT NULL,"
    "  body TEXT NOT NULL," /* JSON; see mirror/record.h */
    "  UNIQUE (location, kind, key)"
    ") STRICT;"

    "CREATE TABLE mirror_files ("
    "  storage TEXT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  PRIMARY KEY (storage, name)"
    ") STRICT;"

    "INSERT INTO mirror_records SELECT location, 'table', '', 0, json_object("
    "  'kind', 'table', 'location', location, 'revision', 0, 'removed', json('false'),"
    "  'name', name,"
    "  'mode', CASE mode WHEN 0 THEN 'active' WHEN 1 THEN 'frozen' ELSE 'released' END,"
    "  'version', version, 'adopted_version', adopted_version,"
    "  'created_here', json(iif(created_here, 'true', 'false'))) FROM tables;"

    "INSERT INTO mirror_records SELECT location, kind, name, 0, json_object("
    "  'kind', kind, 'location', location, 'revision', 0, 'removed', json('false'), 'name', name,"
    "  'principal', principal, 'reason', reason, 'expires_ms', expires_ms, 'version', version)"
    "  FROM (SELECT 'pin' AS kind, * FROM pins UNION ALL SELECT 'hold', *, 0 FROM holds);",

    "ALTER TABLE tables ADD COLUMN id TEXT NOT NULL DEFAULT '';" /* '' if it is derived */
    "ALTER TABLE tables ADD COLUMN managed INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tables ADD COLUMN created_ms INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tables ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;"
    "UPDATE tables SET revision = record.revision FROM mirror_records AS record"
    "  WHERE record.location = tables.location AND record.kind = 'table';",

    ("CREATE TABLE daemon_secret (secret TEXT NOT NULL) STRICT;"
     "INSERT INTO daemon_secret VALUES (lower(hex(randomblob(32))));"),
};

const struct migrations state_migrations = {steps, ARRAY_LEN(steps)};

static int take_steps(struct db *db, void *context, struct error *err)
{
    const struct migrations *migrations = context;
    int64_t taken = 0;

    if (db_query(db, &(struct db_query){"PRAGMA user_version", NULL, db_row_integer, &taken}, err) <
        0)
        return -1;
    if (taken < 0 || taken > (int64_t)migrations->count)
        return error_set(err, ERR_STATE_UNAVAILABLE,
                         "the database has format %" PRId64 ", and this deltad knows those up to "
                         "%zu: run the newer deltad that wrote it",
                         taken, migrations->count);

    for (size_t step = (size_t)taken; step < migrations->count; step++) {
        CLEANUP(freep) char *mark = xasprintf("PRAGMA user_version = %zu", step + 1);
        if (db_script(db, migrations->steps[step], err) < 0 || db_script(db, mark, err) < 0)
            return error_wrap(err, "migrating to format %zu", step + 1);
    }
    return 0;
}

int schema_migrate(struct db *db, const struct migrations *migrations, struct error *err)
{
    return db_call(db, DB_WRITE, take_steps, (void *)migrations, err);
}
