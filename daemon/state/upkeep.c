#include "daemon/state/upkeep.h"

#include <string.h>

#include "daemon/state/db.h"

struct restraint_reader {
    restraint_visitor *visit;
    void *context;
};

static void read_restraint(void *context, sqlite3_stmt *row)
{
    const struct restraint_reader *reader = context;
    const struct restraint restraint = {
        .kind = sqlite3_column_int(row, 0) ? RESTRAINT_PIN : RESTRAINT_HOLD,
        .location = db_column_text(row, 1),
        .name = db_column_text(row, 2),
        .principal = db_column_text(row, 3),
        .reason = db_column_text(row, 4),
        .expires_ms = sqlite3_column_int64(row, 5),
        .version = sqlite3_column_int64(row, 6),
    };

    reader->visit(reader->context, &restraint);
}

int state_load_restraints(struct state *state, restraint_visitor *visit, void *context,
                          struct error *err)
{
    const struct db_query query = {
        "SELECT 0, location, name, principal, reason, expires_ms, 0 FROM holds UNION ALL "
        "SELECT 1, location, name, principal, reason, expires_ms, version FROM pins",
        NULL, read_restraint, &(struct restraint_reader){visit, context}};

    return db_call_query(state_db(state), DB_READ, &query, err);
}

int state_expire_restraint(struct state *state, const struct restraint *restraint,
                           struct error *err)
{
    const struct db_query query = {
        .sql = restraint->kind == RESTRAINT_PIN
                   ? "DELETE FROM pins WHERE location = ? AND name = ? AND expires_ms = ?"
                   : "DELETE FROM holds WHERE location = ? AND name = ? AND expires_ms = ?",
        .values = DB_VALUES(DB_STRING(restraint->location), DB_STRING(restraint->name),
                            DB_INT(restraint->expires_ms)),
    };

    return db_call_query(state_db(state), DB_WRITE, &query, err);
}

struct upkeep_reader {
    upkeep_visitor *visit;
    void *context;
};

static void read_upkeep(void *context, sqlite3_stmt *row)
{
    const struct upkeep_reader *reader = context;

    reader->visit(reader->context, db_column_text(row, 0), db_column_text(row, 1));
}

int state_load_upkeep(struct state *state, upkeep_visitor *visit, void *context, struct error *err)
{
    const struct db_query query = {"SELECT location, record FROM upkeep", NULL, read_upkeep,
                                   &(struct upkeep_reader){visit, context}};

    return db_call_query(state_db(state), DB_READ, &query, err);
}

struct upkeep_note {
    struct db_op op;
    const char *record; /* after the location; or NULL */
    char location[];
};

static int write_upkeep(struct db *db, void *context, struct error *err)
{
    const struct upkeep_note *note = context;

    if (!note->record)
        return db_execute(db, "DELETE FROM upkeep WHERE location = ?",
                          DB_VALUES(DB_STRING(note->location)), err);
    return db_execute(db, "INSERT OR REPLACE INTO upkeep VALUES (?, ?)",
                      DB_VALUES(DB_STRING(note->location), DB_STRING(note->record)), err);
}

void state_note_upkeep(struct state *state, const char *location, const char *record)
{
    size_t location_size = strlen(location) + 1;
    size_t record_size = record ? strlen(record) + 1 : 0;
    struct upkeep_note *note = xmalloc(sizeof(*note) + location_size + record_size);

    note->op = (struct db_op){.mode = DB_LAZY, .run = write_upkeep, .context = note};
    memcpy(note->location, location, location_size);
    note->record = record ? memcpy(note->location + location_size, record, record_size) : NULL;
    db_submit(state_db(state), &note->op);
}
