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

struct enrolling {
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

static void reserve(struct enrolling *enrolling, const char *location);

static void finish(void *context, const struct table *table, const struct error *err)
{
    struct enrolling *enrolling = context;

    if (enrolling->reserved)
        catalog_cancel(enrolling->services->catalog, enrolling->reserved);
    enrolling->done(enrolling->context, err ? NULL : table, err);
    free(enrolling->name);
    free(enrolling);
}

/* `<first storage>/catalog/schema/table`, then `suffix`. */
static void reserve_default(struct enrolling *enrolling, const char *suffix)
{
    const char *root = enrolling->services->config->storages[0].url;
    CLEANUP(freep) char *location = xasprintf("%s/%s%s", root, enrolling->name, suffix);

    for (char *dot = location + strlen(root); (dot = strchr(dot, '.'));)
        *dot = '/';
    reserve(enrolling, location);
}

/* The usual folder may hold a dropped table of the same name, which stays as it is. */
static bool relocate(struct enrolling *enrolling)
{
    if (enrolling->location_given || enrolling->relocated)
        return false;
    CLEANUP(freep) char *suffix = xasprintf("-%.8s", random_uuid().text);

    enrolling->relocated = true;
    if (enrolling->reserved)
        catalog_cancel(enrolling->services->catalog, TAKE(enrolling->reserved));
    reserve_default(enrolling, suffix);
    return true;
}

static int table_exists(struct enrolling *enrolling)
{
    return error_set(&enrolling->err, ERR_TABLE_ALREADY_EXISTS,
                     "there is already a Delta table at %s; leave out the schema to register it",
                     enrolling->reserved->location);
}

static void created(void *context, const struct commit_answer *answer)
{
    struct enrolling *enrolling = context;

    if (!answer->err) {
        /* A scheduled VACUUM would take what was there before for a failed writer's files. */
        enrolling->reserved->created_here = !enrolling->occupied;
        catalog_register(enrolling->services->catalog, TAKE(enrolling->reserved), 0, finish,
                         enrolling);
    } else if (answer->err->kind != ERR_VERSION_EXISTS) {
        finish(enrolling, NULL, answer->err);
    } else if (!relocate(enrolling)) {
        table_exists(enrolling);
        finish(enrolling, NULL, &enrolling->err);
    }
}

static bool note_occupant(void *context, const struct store_entry *entry)
{
    struct enrolling *enrolling = context;
    const char *in_log = text_after(entry->name, LOG_FOLDER "/");
    struct log_name name = log_name_parse(in_log ? in_log : "");

    /* A lone version 0 may be this request's own: the sequencer can tell. */
    enrolling->occupied = name.kind != LOG_FILE_COMMIT || name.version != 0;
    return !enrolling->occupied;
}

static void inspect(void *context)
{
    struct enrolling *enrolling = context;
    const struct table_log log = {enrolling->storage->store, enrolling->reserved->location};
    const struct store_listing listing = {
        .folder = log.table, .recursive = true, .visit = note_occupant, .context = enrolling};

    enrolling->occupied = false;
    enrolling->version = NO_VERSION;
    enrolling->result =
        enrolling->definition ? store_list(log.store, &listing, &enrolling->err) : 0;
    if (enrolling->result == 0 && (enrolling->occupied || !enrolling->definition))
        enrolling->result =
            table_log_newest(&log, NO_VERSION, &enrolling->version, &enrolling->err);
    if (enrolling->result == 0 && enrolling->version == NO_VERSION && !enrolling->definition)
        enrolling->result = table_not_found(log.table, &enrolling->err);
}

static void inspected(void *context)
{
    struct enrolling *enrolling = context;
    const struct services *services = enrolling->services;
    const struct commit_request request = {.principal = enrolling->principal,
                                           .table = enrolling->reserved->location};

    if (enrolling->result == 0 && enrolling->occupied) {
        if (relocate(enrolling))
            return;
        if (enrolling->version > 0)
            enrolling->result = table_exists(enrolling);
        /* The name's grants would come to cover what is there. */
        else if (authorize(services, request.principal, VERB_ADMIN, request.table,
                           &enrolling->err) < 0)
            enrolling->result = error_wrap(&enrolling->err, "the location is not empty");
    }
    if (enrolling->result < 0)
        finish(enrolling, NULL, &enrolling->err);
    else if (enrolling->definition)
        intake_create(services, &request, enrolling->definition, created, enrolling);
    else
        catalog_register(services->catalog, TAKE(enrolling->reserved), enrolling->version, finish,
                         enrolling);
}

static int check_location(struct enrolling *enrolling, const char *location, struct error *err)
{
    const struct services *services = enrolling->services;
    enum verb verb = enrolling->definition ? VERB_WRITE : VERB_ADMIN;

    if (storages_find(services->storages, location, &enrolling->storage, err) < 0 ||
        (enrolling->location_given &&
         authorize(services, enrolling->principal, verb, location, err) < 0))
        return -1;
    if (storage_is_private(enrolling->storage, location) || path_has_segment(location, LOG_FOLDER))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "%s is inside " STORAGE_PRIVATE_FOLDER " or a table's " LOG_FOLDER
                         "; a table's location is the folder that holds its " LOG_FOLDER,
                         location);
    return 0;
}

static void reserve(struct enrolling *enrolling, const char *location)
{
    struct catalog *catalog = enrolling->services->catalog;

    if (check_location(enrolling, location, &enrolling->err) == 0 &&
        catalog_reserve(catalog, enrolling->name, location, &enrolling->reserved,
                        &enrolling->err) == 0)
        lane_run(enrolling->storage->read_lane, inspect, inspected, enrolling);
    else if (enrolling->err.kind != ERR_LOCATION_OVERLAP || !relocate(enrolling))
        finish(enrolling, NULL, &enrolling->err);
}

void table_enrol(const struct services *services, const struct enrolment *enrolment,
                 catalog_done_fn *done, void *context)
{
    struct enrolling *enrolling = xmalloc(sizeof(*enrolling));

    *enrolling = (struct enrolling){
        .services = services,
        .principal = enrolment->principal,
        .definition = enrolment->definition,
        .name = xstrdup(enrolment->name),
        .location_given = enrolment->location != NULL,
        .done = done,
        .context = context,
    };
    if (authorize_name(enrolling->principal, VERB_WRITE, enrolling->name, &enrolling->err) < 0)
        finish(enrolling, NULL, &enrolling->err);
    else if (enrolment->location)
        reserve(enrolling, enrolment->location);
    else
        reserve_default(enrolling, "");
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
