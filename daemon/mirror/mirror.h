/* The catalog's mirror: each storage holds the names, holds and pins of its tables, so that they
 * outlive the data directory. A change goes to the storage first and to the database second, and
 * a daemon that comes to own a storage first takes in what its database lacks. */
#pragma once

#include "daemon/mirror/record.h"
#include "daemon/services.h"

struct mirrors;
struct storage;

/* Before the loop first runs, and so before any storage is owned. */
struct mirrors *mirrors_new(const struct services *services);
/* Once the loop has run and mirrors_busy() is false, mirrors_free() may follow. */
void mirrors_stop(struct mirrors *mirrors);
bool mirrors_busy(const struct mirrors *mirrors);
void mirrors_free(struct mirrors *mirrors);

/* Gives the record its revision, and makes it durable in both places. It blocks. After a failure
 * the change does not count, unless the daemon ends before it can tell the storage so. */
int mirrors_write(struct mirrors *mirrors, json_t *record, struct error *err);

/* Fails with ERR_MIRROR_DAMAGED while a record, which may be a pin, is unreadable. */
int mirrors_check_whole(struct mirrors *mirrors, const struct storage *storage, struct error *err);
