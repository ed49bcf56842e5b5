/* The journal has no receipts for versions written while it was not in use: before the data
 * directory was lost, after a backup was taken, or by another owner. They are learnt from those
 * versions' `commitInfo`. */
#pragma once

#include "daemon/commit/ledger.h"

/* One call reads no more than this, so that the table's other writers get their turn. */
#define LEARN_VERSIONS_MAX 256

enum learning {
    LEARNING_FAILED = -1,
    LEARNT_NOTHING,  /* the journal had every receipt up to the head already */
    LEARNT_RECEIPTS, /* it has them now */
    LEARNT_PART,     /* call again */
};

/* Brings the journal up to the ledger's head, which must be known. Asks nothing of the store if the
 * journal saw every version. */
enum learning learn_receipts(struct ledger *ledger, struct error *err);
