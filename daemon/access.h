/* Who is calling, and what they may do. Every front decides through authorize(). */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/errors.h"
#include "daemon/services.h"

/* With no principals configured, callers are not asked who they are. Then this returns the
 * principal `anonymous`, who may do anything, provided that the `Host` and `Origin` headers (NULL
 * when absent) show a local caller and not a web page elsewhere; else ERR_PERMISSION_DENIED. */
int access_anonymous(const char *host, const char *origin, const struct principal **ret_principal,
                     struct error *err);

/* These return NULL for a stranger. */
const struct principal *access_by_name(const struct config *config, const char *name);
const struct principal *access_by_secret(const struct config *config, const char *secret);

/* May `principal` do `verb` to `location` and all inside it? Fails with ERR_PERMISSION_DENIED. A
 * grant on a name covers the location of the table registered under it. A storage's `_deltad`
 * folder can be read by an admin, and written by nobody. Loop thread only. */
int authorize(const struct services *services, const struct principal *principal, enum verb verb,
              const char *location, struct error *err);

/* The same for a name, which need not be registered; NULL stands for every name. */
int authorize_name(const struct principal *principal, enum verb verb, const char *name,
                   struct error *err);

/* The same for a registered table, without a message. */
bool may_access_table(const struct principal *principal, enum verb verb, const struct table *table);

/* Finds the table called `name` and authorizes `verb` on it. Only a principal who could read a
 * table of that name learns, by ERR_TABLE_NOT_FOUND, that there is none. */
int authorize_table(const struct services *services, const struct principal *principal,
                    enum verb verb, const char *name, const struct table **ret_table,
                    struct error *err);
