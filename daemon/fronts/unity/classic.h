/* What the classic routes for catalogs, schemas and tables share. */
#pragma once

#include "daemon/catalog/namespaces.h"
#include "daemon/fronts/unity/routes.h"

/* Also the default: DuckDB and delta-rs read the first page alone. */
#define UNITY_PAGE_ENTRIES_MAX 10000

/* Sets `asked.limit`, and *ret_after to the whole name after which the page starts, or to "". */
int unity_read_page(struct front_call *call, const char **ret_after, struct error *err);

/* Finds the catalog, or with `schema` the schema. Its errors say which of the two is missing. */
int unity_find_namespace(const struct front_call *call, const char *catalog, const char *schema,
                         struct namespace_info *ret_info, struct error *err);

/* In tables.c. Gives `name` to the Delta table at `location`. If it returns 0, `done` is called
 * once, with the call as its context. */
int unity_register_table(struct front_call *call, catalog_done_fn *done, struct error *err);

/* In emptying.c. Drops the catalog or schema `name` and all in it; or with `new_name` moves it all
 * there. It takes one durable step at a time, and a failure leaves the steps before it. If it
 * returns 0, `done` is called once, with no `info`, and the call as its context. */
int unity_empty_namespace(struct front_call *call, const char *name, const char *new_name,
                          namespace_done_fn *done, struct error *err);
