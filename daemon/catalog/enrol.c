/* Reserve the name and the location, look at what is there, write version 0 if the table is new,
 * and register it. A crash before the last step leaves an empty table without a name, which the
 * same request takes up when it is sent again. */
#include "daemon/catalog/enrol.h"

#include <string.h>

#include "daemon/access.h"
#include "daemon/catalog/loader.h"
#include "daemon/catalog/name.h"
#include "daemon/commit/intake.h"
#include "daemon/storage/storage.h"
#include "lib/location.h"
#include "lib/random.h"

struct attempt {
    const struct services *services;
    const struct principal *principal;
    const struct table_definition *definition;
    char *name;
    bool location_given;
    bool relocated;
    struct storage *storage;
    struct table *reserved;

    int result;
    struct error err;
    int64_t version;
    bool occupied;

    catalog_done_fn *done;
    void *context;
};

static void reserve(struct attempt *attempt, const char *location);

static void finish(void *context, const struct table *table, const struct error *err)
{
    struct attempt *attempt = context;

    if (attempt->reserved)
        catalog_cancel(attempt->services->catalog, attempt->reserved);
    attempt->done(attempt->context, err ? NULL : table, err);
    free(attempt->name);
    free(attempt);
}

/* `<first storage>/catalog/schema/table`, then `suffix`. */
static void reserve_default(struct attempt *attempt, const char *suffix)
{
    const char *root = attempt->services->config->storages[0].url;
    CLEANUP(freep) char *location = xasprintf("%s/%s%s", root, attempt->name, suffix);

    for (char *dot = location + strlen(root); (dot = strchr(dot, '.'));)
        *dot = '/';
    reserve(attempt, location);
}

/* The usual folder may hold a dropped table of the same name, which stays as it is. */
static bool relocate(struct attempt *attempt)
{
    if (attempt->location_given || attempt->relocated)
        return false;
    CLEANUP(freep) char *suffix = xasprintf("-%.8s", random_uuid().text);

    attempt->relocated = true;
    if (attempt->reserved)
        catalog_cancel(attempt->services->catalog, TAKE(attempt->reserved));
    reserve_default(attempt, suffix);
    return true;
}

static int table_exists(struct attempt *attempt)
{
    return error_set(&attempt->err, ERR_TABLE_ALREADY_EXISTS,
                     "there is already a Delta table at %s; leave out the schema to register it",
                     attempt->reserved->location);
}

static void created(void *context, const struct commit_answer *answer)
{
    struct attempt *attempt = context;

    if (!answer->err) {
        /* A scheduled VACUUM would take what was there before for a failed writer's files. */
        attempt->reserved->created_here = !attempt->occupied;
        catalog_register(attempt->services->catalog, TAKE(attempt->reserved), 0, finish, attempt);
    } else if (answer->err->kind != ERR_VERSION_EXISTS) {
        finish(attempt, NULL, answer->err);
    } else if (!relocate(attempt)) {
        table_exists(attempt);
        finish(attempt, NULL, &attempt->err);
    }
}

static bool note_occupant(void *context, const struct store_entry *entry)
{
    struct attempt *attempt = context;
    const char *in_log = text_after(entry->name, LOG_FOLDER "/");
    struct log_name name = log_name_parse(in_log ? in_log : "");

    /* A lone version 0 may be this request's own: the sequencer can tell. */
    attempt->occupied = name.kind != LOG_FILE_COMMIT || name.version != 0;
    return !attempt->occupied;
}

static void inspect(void *context)
{
    struct attempt *attempt = context;
    const struct table_log log = {attempt->storage->store, attempt->reserved->location};
    const struct store_listing listing = {
        .folder = log.table, .recursive = true, .visit = note_occupant, .context = attempt};

    attempt->occupied = false;
    attempt->version = NO_VERSION;
    attempt->result = attempt->definition ? store_list(log.store, &listing, &attempt->err) : 0;
    if (attempt->result == 0 && (attempt->occupied || !attempt->definition))
        attempt->result = table_log_newest(&log, NO_VERSION, &attempt->version, &attempt->err);
    if (attempt->result == 0 && attempt->version == NO_VERSION && !attempt->definition)
        attempt->result = table_not_found(log.table, &attempt->err);
}

static void inspected(void *context)
{
    struct attempt *attempt = context;
    const struct services *services = attempt->services;
    const struct commit_request request = {.principal = attempt->principal,
                                           .table = attempt->reserved->location};

    if (attempt->result == 0 && attempt->occupied) {
        if (relocate(attempt))
            return;
        if (attempt->version > 0)
            attempt->result = table_exists(attempt);
        /* The name's grants would come to cover what is there. */
        else if (authorize(services, request.principal, VERB_ADMIN, request.table, &attempt->err) <
                 0)
            attempt->result = error_wrap(&attempt->err, "the location is not empty");
    }
    if (attempt->result < 0)
        finish(attempt, NULL, &attempt->err);
    else if (attempt->definition)
        intake_create(services, &request, attempt->definition, created, attempt);
    else
        catalog_register(services->catalog, TAKE(attempt->reserved), attempt->version, finish,
                         attempt);
}

static int check_location(struct attempt *attempt, const char *location, struct error *err)
{
    const struct services *services = attempt->services;
    enum verb verb = attempt->definition ? VERB_WRITE : VERB_ADMIN;

    if (storages_find(services->storages, location, &attempt->storage, err) < 0 ||
        (attempt->location_given &&
         authorize(services, attempt->principal, verb, location, err) < 0))
        return -1;
    if (storage_is_private(attempt->storage, location) || path_has_segment(location, LOG_FOLDER))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "%s is inside " STORAGE_PRIVATE_FOLDER " or a table's " LOG_FOLDER
                         "; a table's location is the folder that holds its " LOG_FOLDER,
                         location);
    return 0;
}

static void reserve(struct attempt *attempt, const char *location)
{
    struct catalog *catalog = attempt->services->catalog;

    if (check_location(attempt, location, &attempt->err) == 0 &&
        catalog_reserve(catalog, attempt->name, location, &attempt->reserved, &attempt->err) == 0)
        lane_run(attempt->storage->read_lane, inspect, inspected, attempt);
    else if (attempt->err.kind != ERR_LOCATION_OVERLAP || !relocate(attempt))
        finish(attempt, NULL, &attempt->err);
}

void table_enrol(const struct services *services, const struct enrolment *enrolment,
                 catalog_done_fn *done, void *context)
{
    struct attempt *attempt = xmalloc(sizeof(*attempt));

    *attempt = (struct attempt){
        .services = services,
        .principal = enrolment->principal,
        .definition = enrolment->definition,
        .name = xstrdup(enrolment->name),
        .location_given = enrolment->location != NULL,
        .done = done,
        .context = context,
    };
    if (authorize_name(attempt->principal, VERB_WRITE, attempt->name, &attempt->err) < 0)
        finish(attempt, NULL, &attempt->err);
    else if (enrolment->location)
        reserve(attempt, enrolment->location);
    else
        reserve_default(attempt, "");
}

static int authorize_rename(const struct principal *principal, const struct table *table,
                            const char *name, struct error *err)
{
    struct error unused;

    if (authorize_name(principal, VERB_WRITE, table->name, err) < 0 ||
        authorize_name(principal, VERB_WRITE, name, err) < 0)
        return -1;
    if (may_access_table(principal, VERB_ADMIN, table))
        return 0;
    if (authorize_name(principal, VERB_ADMIN, name, &unused) == 0)
        return error_set(err, ERR_PERMISSION_DENIED,
                         "principal %s has no admin grant on %s, and would gain one by the name %s",
                         principal->name, table->name, name);
    if (table->mode != TABLE_ACTIVE)
        return error_set(
            err, ERR_PERMISSION_DENIED,
            "table %s is frozen or released, and principal %s has no admin grant on it",
            table->name, principal->name);
    return 0;
}

void table_rename(const struct services *services, const struct principal *principal,
                  const struct table *table, const char *name, catalog_done_fn *done, void *context)
{
    struct error err;

    if (authorize_rename(principal, table, name, &err) < 0 ||
        storages_check_names(services->storages, NULL, &err) < 0)
        done(context, NULL, &err);
    else
        catalog_rename(services->catalog, table, name, done, context);
}

int table_reserve_by_path(const struct services *services, const char *location,
                          const struct map *avoided, struct table **ret_reserved, struct error *err)
{
    struct storage *storage = NULL;

    if (storages_find(services->storages, location, &storage, err) < 0)
        return -1;
    const char *path = location_relative(storage->config->url, location);
    CLEANUP(freep) char *made = table_name_from_path(storage->config->name, path);

    for (unsigned number = 1;; number++) {
        CLEANUP(freep) char *name = number > 1 ? xasprintf("%s_%u", made, number) : xstrdup(made);

        if (avoided && map_get(avoided, name))
            continue;
        if (catalog_reserve(services->catalog, name, location, ret_reserved, err) == 0)
            return 0;
        if (err->kind != ERR_TABLE_ALREADY_EXISTS)
            return -1;
    }
}
