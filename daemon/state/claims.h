/* The sequencer's journal in SQLite. */
#pragma once

#include "daemon/commit/journal.h"
#include "daemon/state/db.h"

struct db_journal {
    struct journal journal;
    struct db *db;
    /* As in journal.h. */
    int64_t receipt_age_ms_min;
    int64_t receipt_age_ms_max;
    int64_t receipts_max;
};

void db_journal_init(struct db_journal *journal, struct db *db);
