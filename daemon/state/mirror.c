#include "daemon/state/mirror.h"

#include <string.h>

#include "daemon/state/db.h"

#define INSIDE_FOLDER "(location = ?1 OR (location > ?1 || '/' AND location < ?1 || '0'))"

static int keep_if_newer(struct db *db, const json_t *json, bool *ret_kept, struct error *err)
{
    const struct record record = record_view(json);
    CLEANUP(buf_done) struct buf body = {0};

    json_append(&body, json);
    const struct db_query query = {
        "INSERT INTO mirror_records VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
        "SET revision = excluded.revision, body = excluded.body "
        "WHERE excluded.revision > revision RETURNING 1",
        DB_VALUES(DB_STRING(record.location), DB_STRING(record.kind), DB_STRING(record.key),
                  DB_INT(record.revision), DB_STRING(body.data)),
        db_row_exists, ret_kept};

    *ret_kept = false;
    return db_query(db, &query, err);
}

static int remove_row(struct db *db, const struct record *record, struct error *err)
{
    const char *sql = record->is_table ? "DELETE FROM tables WHERE location = ?"
                      : record->restraint.kind == RESTRAINT_PIN
                          ? "DELETE FROM pins WHERE location = ? AND name = ?"
                          : "DELETE FROM holds WHERE location = ? AND name = ?";

    return db_execute(db, sql, DB_VALUES(DB_STRING(record->location), DB_STRING(record->key)), err);
}

struct holder {
    char *location; /* NULL if no table has the name */
    int64_t revision;
};

static void read_holder(void *holder, sqlite3_stmt *row)
{
    *(struct holder *)holder =
        (struct holder){xstrdup(db_column_text(row, 0)), sqlite3_column_int64(row, 1)};
}

/* It settles a contested name as catalog_recover() does. */
static int add_table(struct db *db, const struct table_record *table, struct error *err)
{
    struct holder holder = {0};
    const struct db_query query = {"SELECT location, revision FROM tables WHERE name = ?",
                                   DB_VALUES(DB_STRING(table->name)), read_holder, &holder};
    int result = db_query(db, &query, err);
    CLEANUP(freep) char *other = holder.location;
    bool loses = other && table->revision <= holder.revision;
    CLEANUP(freep)
    char *displaced =
        other ? record_displaced_name(table->name, loses ? table->location : other) : NULL;

    if (result < 0 || (other && !loses &&
                       db_execute(db, "UPDATE tables SET name = ? WHERE location = ?",
                                  DB_VALUES(DB_STRING(displaced), DB_STRING(other)), err) < 0))
        return -1;
    return db_execute(
        db, "INSERT INTO tables VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        DB_VALUES(DB_STRING(loses ? displaced : table->name), DB_STRING(table->location),
                  DB_INT(table->version), DB_INT(table->mode), DB_INT(table->adopted_version),
                  DB_INT(table->created_here), DB_STRING(table->id ? table->id : ""),
                  DB_INT(table->managed), DB_INT(table->created_ms), DB_INT(table->revision)),
        err);
}

static int add_restraint(struct db *db, const struct restraint *restraint, struct error *err)
{
    return db_execute(db,
                      restraint->kind == RESTRAINT_PIN
                          ? "INSERT INTO pins VALUES (?, ?, ?, ?, ?, ?)"
                          : "INSERT INTO holds VALUES (?, ?, ?, ?, ?)",
                      DB_VALUES(DB_STRING(restraint->location), DB_STRING(restraint->name),
                                DB_STRING(restraint->principal), DB_STRING(restraint->reason),
                                DB_INT(restraint->expires_ms), DB_INT(restraint->version)),
                      err);
}

static int update_files(struct db *db, const struct mirror_update *update, struct error *err)
{
    /* Should the storage come back, its mirror is then read and written anew. */
    if (!update->storage)
        return db_execute(
            db, "DELETE FROM mirror_files WHERE instr(? || '/', storage || '/') = 1",
            DB_VALUES(DB_STRING(record_view(json_array_get(update->records, 0)).location)), err);
    if (update->replaces_files && db_execute(db, "DELETE FROM mirror_files WHERE storage = ?",
                                             DB_VALUES(DB_STRING(update->storage)), err) < 0)
        return -1;
    for (size_t i = 0; update->files && i < update->files->count; i++)
        if (db_execute(db, "INSERT OR IGNORE INTO mirror_files VALUES (?, ?)",
                       DB_VALUES(DB_STRING(update->storage), DB_STRING(update->files->items[i])),
                       err) < 0)
            return -1;
    return 0;
}

struct updating {
    const struct mirror_update *update;
    bool *won; /* for each record */
};

/* All old rows go first, since a name may have passed from one table to another. */
static int write_update(struct db *db, void *context, struct error *err)
{
    const struct updating *updating = context;
    const struct mirror_update *update = updating->update;
    size_t count = json_array_size(update->records);
    bool kept = false;

    for (size_t i = 0; i < json_array_size(update->restated); i++)
        if (keep_if_newer(db, json_array_get(update->restated, i), &kept, err) < 0)
            return -1;
    for (size_t i = count; i-- > 0;) {
        const json_t *json = json_array_get(update->records, i);
        const struct record record = record_view(json);

        if (keep_if_newer(db, json, &updating->won[i], err) < 0 ||
            (updating->won[i] && !record.is_namespace && remove_row(db, &record, err) < 0))
            return -1;
    }
    for (size_t i = 0; i < count; i++) {
        const struct record record = record_view(json_array_get(update->records, i));

        if (updating->won[i] && !record.removed && !record.is_namespace &&
            (record.is_table ? add_table(db, &record.table, err)
                             : add_restraint(db, &record.restraint, err)) < 0)
            return -1;
    }
    return update_files(db, update, err);
}

int state_update_mirror(struct state *state, const struct mirror_update *update, json_t *winners,
                        struct error *err)
{
    size_t count = json_array_size(update->records);
    CLEANUP(freep) bool *won = xcalloc(count + 1, sizeof(*won));

    if (db_call(state_db(state), DB_WRITE, write_update, &(struct updating){update, won}, err) < 0)
        return -1;
    for (size_t i = 0; winners && i < count; i++)
        if (won[i])
            json_array_append(winners, json_array_get(update->records, i));
    return 0;
}

static void read_file_name(void *files, sqlite3_stmt *row)
{
    text_list_add(files, xstrdup(db_column_text(row, 0)));
}

int state_load_mirror_files(struct state *state, const char *storage, struct text_list *files,
                            struct error *err)
{
    const struct db_query query = {"SELECT name FROM mirror_files WHERE storage = ?",
                                   DB_VALUES(DB_STRING(storage)), read_file_name, files};

    return db_call_query(state_db(state), DB_READ, &query, err);
}

int state_mirror_revision(struct state *state, const char *folder, int64_t *ret_revision,
                          struct error *err)
{
    const struct db_query query = {
        "SELECT ifnull(max(revision), -1) FROM mirror_records WHERE " INSIDE_FOLDER,
        DB_VALUES(DB_STRING(folder)), db_row_integer, ret_revision};

    return db_call_query(state_db(state), DB_READ, &query, err);
}

struct record_reader {
    json_t *records;
    int64_t last_row;
    bool damaged;
};

static void read_record(void *context, sqlite3_stmt *row)
{
    struct record_reader *reader = context;
    const char *body = db_column_text(row, 1);
    json_auto_t *json = NULL;
    struct record record;
    struct error err;

    reader->last_row = sqlite3_column_int64(row, 0);
    if (json_parse_object(body, strlen(body), &json, &err) < 0 ||
        record_read(json, &record, &err) < 0)
        reader->damaged = true;
    else
        json_array_append(reader->records, json);
}

static int read_records(struct state *state, const char *sql, const struct db_value *values,
                        struct record_reader *reader, struct error *err)
{
    const struct db_query query = {sql, values, read_record, reader};

    if (db_call_query(state_db(state), DB_READ, &query, err) < 0)
        return -1;
    if (reader->damaged)
        return error_set(err, ERR_STATE_UNAVAILABLE, "the database has a damaged catalog record");
    return 0;
}

int state_find_record(struct state *state, const struct record *which, json_t *records,
                      struct error *err)
{
    return read_records(
        state, "SELECT rowid, body FROM mirror_records WHERE location = ? AND kind = ? AND key = ?",
        DB_VALUES(DB_STRING(which->location), DB_STRING(which->kind), DB_STRING(which->key)),
        &(struct record_reader){.records = records}, err);
}

int state_load_rowless_records(struct state *state, json_t *records, struct error *err)
{
    /* instr() spares parsing the record of every live table. */
    return read_records(state,
                        "SELECT rowid, body FROM mirror_records WHERE kind = 'namespace' OR "
                        "(instr(body, '\"phase\"') AND json_extract(body, '$.phase') IS NOT NULL)",
                        NULL, &(struct record_reader){.records = records}, err);
}

int state_load_records(struct state *state, const char *storage, int64_t *cursor, int64_t count_max,
                       json_t *records, struct error *err)
{
    struct record_reader reader = {.records = records, .last_row = *cursor};

    if (read_records(state,
                     "SELECT rowid, body FROM mirror_records NOT INDEXED WHERE " INSIDE_FOLDER
                     " AND rowid > ?2 ORDER BY rowid LIMIT ?3",
                     DB_VALUES(DB_STRING(storage), DB_INT(*cursor), DB_INT(count_max)), &reader,
                     err) < 0)
        return -1;
    *cursor = reader.last_row;
    return 0;
}

int state_forget_holds(struct state *state, int64_t epoch_ms, struct error *err)
{
    const struct db_query query = {.sql = "DELETE FROM mirror_records WHERE kind = 'hold' AND "
                                          "json_extract(body, '$.expires_ms') BETWEEN 1 AND ?",
                                   .values = DB_VALUES(DB_INT(epoch_ms))};

    return db_call_query(state_db(state), DB_WRITE, &query, err);
}
