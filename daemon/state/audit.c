#include "daemon/state/audit.h"

#include <string.h>

#include "daemon/state/db.h"

struct event_note {
    struct db_op op;
    enum audit_shelf shelf;
    int64_t kept_max;
    const char *table, *principal, *event; /* in `texts` */
    char texts[];
};

static int write_event(struct db *db, void *context, struct error *err)
{
    const struct event_note *note = context;

    if (db_execute(db,
                   "INSERT INTO audit (shelf, place, table_name, principal, event) VALUES (?1, "
                   "(SELECT ifnull(max(place), 0) + 1 FROM audit WHERE shelf = ?1), ?2, ?3, ?4)",
                   DB_VALUES(DB_INT(note->shelf), DB_STRING(note->table),
                             DB_STRING(note->principal), DB_STRING(note->event)),
                   err) < 0)
        return -1;
    return db_execute(db,
                      "DELETE FROM audit WHERE shelf = ?1 AND "
                      "place <= (SELECT max(place) FROM audit WHERE shelf = ?1) - ?2",
                      DB_VALUES(DB_INT(note->shelf), DB_INT(note->kept_max)), err);
}

/* Copies `text` to *at, and moves that on. */
static const char *keep(char **at, const char *text)
{
    size_t size = strlen(text) + 1;
    const char *copy = memcpy(*at, text, size);

    *at += size;
    return copy;
}

void state_note_event(struct state *state, enum audit_shelf shelf, int64_t kept_max,
                      const char *table, const char *principal, const char *event)
{
    table = table ? table : "";
    principal = principal ? principal : "";
    struct event_note *note =
        xmalloc(sizeof(*note) + strlen(table) + strlen(principal) + strlen(event) + 3);
    char *at = note->texts;

    note->op = (struct db_op){.mode = DB_LAZY, .run = write_event, .context = note};
    note->shelf = shelf;
    note->kept_max = kept_max;
    note->table = keep(&at, table);
    note->principal = keep(&at, principal);
    note->event = keep(&at, event);
    db_submit(state_db(state), &note->op);
}

struct event_reader {
    void (*visit)(void *context, int64_t number, const char *event);
    void *context;
};

static void read_event(void *context, sqlite3_stmt *row)
{
    const struct event_reader *reader = context;

    reader->visit(reader->context, sqlite3_column_int64(row, 0), db_column_text(row, 1));
}

static int do_nothing(UNUSED struct db *db, UNUSED void *context, UNUSED struct error *err)
{
    return 0;
}

#define SELECT_EVENTS(filter) \
    "SELECT number, event FROM audit WHERE " filter "number < ?3 ORDER BY number DESC LIMIT ?4"

int state_load_events(struct state *state, const struct audit_query *query,
                      void (*visit)(void *context, int64_t number, const char *event),
                      void *context, struct error *err)
{
    /* Commits share the database's thread, so each filter has a statement that uses an index. */
    static const char *const statements[2][2] = {
        {SELECT_EVENTS(""), SELECT_EVENTS("principal = ?2 AND ")},
        {SELECT_EVENTS("table_name = ?1 AND "),
         SELECT_EVENTS("table_name = ?1 AND principal = ?2 AND ")},
    };
    const struct db_query select = {statements[query->table != NULL][query->principal != NULL],
                                    DB_VALUES(DB_STRING(query->table), DB_STRING(query->principal),
                                              DB_INT(query->before), DB_INT(query->limit)),
                                    read_event, &(struct event_reader){visit, context}};
    struct error unwritten;

    /* This hurries the waiting events. On a full disk, those written before can still be read. */
    db_call(state_db(state), DB_WRITE, do_nothing, NULL, &unwritten);
    return db_call_query(state_db(state), DB_READ, &select, err);
}
