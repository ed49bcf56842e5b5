/* Tells a table's own folders from those below it that are another table's, or links. */
#pragma once

#include "daemon/catalog/table_log.h"
#include "lib/map.h"
#include "lib/text.h"

/* `{.log = ...}` is one that knows of no foreign folder. Keys are paths below the table. */
struct territory {
    const struct table_log *log;
    struct map foreign;
    struct map seen;
    struct text_list unexamined;
};

/* Learns from an object that a listing showed. */
void territory_note_object(struct territory *territory, const char *key);

/* A log that is a link may lead to a folder with a name that does not hide it. */
void territory_note_log(struct territory *territory);

/* Has the next territory_examine() ask the store about each folder on the way to `key`. */
void territory_note_folders(struct territory *territory, const char *key);
int territory_examine(struct territory *territory, struct error *err);

bool territory_owns(const struct territory *territory, const char *key);
void territory_done(struct territory *territory);
