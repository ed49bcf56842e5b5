/* Catalogs (`sales`) and schemas (`sales.eu`). One exists if it was created, if a table or a schema
 * is in it, or if it is `main` or `main.default`. For the loop thread. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/catalog/name.h"
#include "daemon/services.h"
#include "lib/json.h"

/* Of a comment and properties together, as JSON. */
#define NAMESPACE_DETAILS_BYTES_MAX (16 * KIB)

/* Its pointers are valid until the loop next runs. */
struct namespace_info {
    char name[2 * (NAME_PART_BYTES_MAX + 1)];
    struct uuid_text id;
    /* NULL or 0 for one that was never created, or was given none. */
    const char *comment;
    json_t *properties; /* an object of strings */
    const char *creator;
    int64_t created_ms;
};

/* Checks and folds a catalog's name, or with `schema` a schema's. The caller frees *ret_name. The
 * functions below take such names. */
int namespace_name_parse(const char *catalog, const char *schema, char **ret_name,
                         struct error *err);

/* A principal sees those in which it can read a table, or has a grant on some name; and all see
 * `main` and `main.default`. This fails with ERR_NOT_FOUND for any other. */
int namespace_find(const struct services *services, const struct principal *principal,
                   const char *name, struct namespace_info *ret_info, struct error *err);
/* Whether it would see the namespace by its grants alone, as it may not `main.default`. */
bool namespace_is_granted(const struct services *services, const struct principal *principal,
                          const char *name);
/* Adds the whole names, sorted, of the schemas that it sees in `catalog`; for NULL, of catalogs. */
void namespaces_list(const struct services *services, const struct principal *principal,
                     const char *catalog, struct text_list *names);

struct namespace_change {
    const struct principal *principal; /* needs write on every name inside */
    const char *name;
    const char *comment; /* NULL for none; in an update, to keep it */
    json_t *properties;  /* likewise */
};

/* Called once, perhaps at once. `info` is NULL after a failure and after a drop. */
typedef void namespace_done_fn(void *context, const struct namespace_info *info,
                               const struct error *err);

/* Fails with ERR_ALREADY_EXISTS, and with ERR_NOT_FOUND for a schema without its catalog. */
void namespace_create(const struct services *services, const struct namespace_change *change,
                      namespace_done_fn *done, void *context);
void namespace_update(const struct services *services, const struct namespace_change *change,
                      namespace_done_fn *done, void *context);
/* Fails with ERR_INVALID_ARGUMENT for `main`, `main.default` and one that is not empty. */
void namespace_drop(const struct services *services, const struct namespace_change *change,
                    namespace_done_fn *done, void *context);
