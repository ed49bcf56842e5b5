/* A fresh store and folder for each test, and shorthands that fail the test on an error. */
#pragma once

#include "lib/store/store.h"
#include "tests/unit/unit.h"

extern struct store *store;
extern char *folder;
extern struct error err;

/* The store is the one in the environment (environment.h), else a temporary folder. */
void add_store_fixture(TCase *tests);

/* The texts that these return last until the test ends. */
const char *at(const char *name);
const char *get_text(const char *name, const struct store_range *range);
/* The names, joined by `|`, with a slash after each folder. */
const char *list_names(const char *after, bool recursive);

struct store_info put_text(const char *name, const char *text);
int put_if_absent(const char *name, const char *text);
