/* Folders wait in a queue, in the order of the report. Several near its head are searched at once.
 * One that is no table gives its place to its subfolders; a table is named when it is the head. */
#include "daemon/catalog/discovery.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>

#include "daemon/access.h"
#include "daemon/audit/audit.h"
#include "daemon/catalog/enrol.h"
#include "daemon/catalog/table_log.h"
#include "daemon/storage/storage.h"
#include "lib/location.h"
#include "lib/text.h"

/* While the read lane has this many jobs, whoever's they are, a discovery keeps to one. */
#define LANE_JOBS_MAX 8
/* How far past a slow folder the search goes on. */
#define LOOKAHEAD_FOLDERS 64

enum folder_stage {
    FOLDER_WAITING,
    FOLDER_SEARCHING,
    FOLDER_TO_REPORT,
};

struct folder {
    TAILQ_ENTRY(folder) link;
    enum folder_stage stage;
    char *location;
    unsigned depth;
    int64_t version; /* NO_VERSION unless it is a table */
    char *obstacle;  /* why it cannot be searched, or NULL */
};

struct discovery {
    const struct services *services;
    struct storage *storage;
    struct discovery_sink sink;
    char *principal; /* its name */
    char *request_id;
    bool dry_run;
    struct map dry_names; /* those that a real run would have taken by now */
    struct discovery_counts counts;

    TAILQ_HEAD(, folder) queue;
    size_t queued;
    unsigned searches;
    bool registering;
    bool paused;
    atomic_bool ended; /* searches read it on their threads */
    bool abandoned;    /* freed by its owner while jobs were out */
};

struct search {
    struct discovery *discovery;
    struct folder *folder;
    int64_t version; /* the catalog's, then the store's */
    struct text_list subfolders;
    int result;
    struct error err;
};

static void advance(struct discovery *discovery);

/* Takes ownership of `location`. */
static struct folder *folder_new(char *location, unsigned depth)
{
    struct folder *folder = xmalloc(sizeof(*folder));
    CLEANUP(freep) char *parsed = NULL;
    struct error err;

    *folder = (struct folder){.location = location, .depth = depth, .version = NO_VERSION};
    if (location_parse(location, &parsed, &err) < 0)
        folder->obstacle = xstrdup(err.message);
    else if (depth > DISCOVERY_DEPTH_MAX)
        folder->obstacle = xasprintf("it lies more than %d folders deep", DISCOVERY_DEPTH_MAX);
    if (folder->obstacle) {
        utf8_repair(folder->location);
        folder->stage = FOLDER_TO_REPORT;
    }
    return folder;
}

static void folder_free(struct folder *folder)
{
    free(folder->location);
    free(folder->obstacle);
    free(folder);
}

static void dequeue(struct discovery *discovery, struct folder *folder)
{
    TAILQ_REMOVE(&discovery->queue, folder, link);
    discovery->queued--;
    folder_free(folder);
}

static void end(struct discovery *discovery, const struct error *err)
{
    if (!atomic_exchange(&discovery->ended, true))
        discovery->sink.end(discovery->sink.context, err);
}

static bool note_subfolder(void *context, const struct store_entry *entry)
{
    struct search *search = context;

    if (entry->is_folder && entry->name[0] != '_' && entry->name[0] != '.')
        text_list_add(&search->subfolders, xstrdup(entry->name));
    return !search->discovery->ended && search->subfolders.count <= DISCOVERY_FOLDERS_PENDING_MAX;
}

/* The log comes first, so that a table's own folder, which may be huge, is never listed. */
static void search_folder(void *context)
{
    struct search *search = context;
    const struct table_log log = {search->discovery->storage->store, search->folder->location};
    const struct store_listing listing = {
        .folder = log.table, .visit = note_subfolder, .context = search};

    search->result = table_log_newest(&log, search->version, &search->version, &search->err);
    if (search->result == 0 && search->version == NO_VERSION && !search->discovery->ended)
        search->result = store_list(log.store, &listing, &search->err);
    /* A listing sorts a folder as its name and a slash, which would put `a-b` before `a`. */
    text_list_sort(&search->subfolders);
}

static int replace_by_subfolders(struct discovery *discovery, struct folder *folder,
                                 const struct text_list *names, struct error *err)
{
    if (discovery->queued - 1 + names->count > DISCOVERY_FOLDERS_PENDING_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "more than %d folders wait to be searched; name a narrower location",
                         DISCOVERY_FOLDERS_PENDING_MAX);
    for (size_t i = 0; i < names->count; i++) {
        struct folder *subfolder =
            folder_new(xasprintf("%s/%s", folder->location, names->items[i]), folder->depth + 1);
        TAILQ_INSERT_BEFORE(folder, subfolder, link);
    }
    discovery->queued += names->count;
    dequeue(discovery, folder);
    return 0;
}

static int take_result(struct discovery *discovery, struct search *search)
{
    struct folder *folder = search->folder;

    folder->stage = FOLDER_TO_REPORT;
    if (search->result < 0) {
        /* One folder that is closed to deltad must not hide all the others. */
        if (search->err.kind == ERR_STORE_UNAVAILABLE || folder->depth == 0)
            return -1;
        folder->obstacle = xstrdup(search->err.message);
        return 0;
    }
    discovery->counts.folders++;
    folder->version = search->version;
    if (folder->version != NO_VERSION)
        return 0;
    return replace_by_subfolders(discovery, folder, &search->subfolders, &search->err);
}

static void searched(void *context)
{
    struct search *search = context;
    struct discovery *discovery = search->discovery;

    discovery->searches--;
    if (take_result(discovery, search) < 0) {
        error_prefix(&search->err, "searching %s", search->folder->location);
        end(discovery, &search->err);
    }
    text_list_done(&search->subfolders);
    free(search);
    advance(discovery);
}

static void start_searches(struct discovery *discovery)
{
    struct lane *lane = discovery->storage->read_lane;
    struct folder *folder = TAILQ_FIRST(&discovery->queue);

    for (size_t i = 0; folder && i < LOOKAHEAD_FOLDERS; i++, folder = TAILQ_NEXT(folder, link)) {
        if (discovery->searches > 0 && lane_pending(lane) >= LANE_JOBS_MAX)
            return;
        if (folder->stage != FOLDER_WAITING)
            continue;
        const struct table *known = catalog_at(discovery->services->catalog, folder->location);
        struct search *search = xmalloc(sizeof(*search));

        *search = (struct search){.discovery = discovery,
                                  .folder = folder,
                                  .version = known ? known->version : NO_VERSION};
        folder->stage = FOLDER_SEARCHING;
        discovery->searches++;
        lane_run(lane, search_folder, searched, search);
    }
}

/* Reports the head of the queue and takes it off. */
static void report(struct discovery *discovery, enum finding_outcome outcome, const char *name,
                   const char *reason)
{
    struct folder *folder = TAILQ_FIRST(&discovery->queue);
    const struct finding finding = {outcome, folder->location, name, folder->version, reason};

    discovery->counts.tables += folder->version != NO_VERSION;
    discovery->counts.registered += outcome == FINDING_REGISTERED;
    if (!discovery->ended)
        discovery->paused = !discovery->sink.found(discovery->sink.context, &finding);
    dequeue(discovery, folder);
}

static void registered(void *context, const struct table *table, const struct error *err)
{
    struct discovery *discovery = context;

    discovery->registering = false;
    if (err) {
        end(discovery, err);
    } else {
        audit_record(
            discovery->services->audit,
            &(struct audit_event){.action = "register",
                                  .front = "rest",
                                  .principal = discovery->principal,
                                  .table = table->name,
                                  .request_id = discovery->request_id,
                                  .detail = json_pack("{ss}", "location", table->location)});
        report(discovery, FINDING_REGISTERED, table->name, NULL);
    }
    advance(discovery);
}

static void settle_head(struct discovery *discovery, const struct folder *head)
{
    const struct services *services = discovery->services;
    const struct table *known = catalog_at(services->catalog, head->location);
    struct table *reserved = NULL;
    struct error err;

    if (head->obstacle) {
        report(discovery, FINDING_SKIPPED, NULL, head->obstacle);
    } else if (known) {
        report(discovery, FINDING_KNOWN, known->name, NULL);
    } else if (table_reserve_by_path(services, head->location, &discovery->dry_names, &reserved,
                                     &err) < 0) {
        report(discovery, FINDING_SKIPPED, NULL, err.message);
    } else if (discovery->dry_run) {
        map_put(&discovery->dry_names, reserved->name, discovery);
        report(discovery, FINDING_WOULD_REGISTER, reserved->name, NULL);
        catalog_cancel(services->catalog, reserved);
    } else {
        discovery->registering = true;
        catalog_register(services->catalog, reserved, head->version, registered, discovery);
    }
}

static void free_if_idle(struct discovery *discovery)
{
    if (discovery->searches > 0 || discovery->registering)
        return;
    for (struct folder *folder = TAILQ_FIRST(&discovery->queue), *next; folder; folder = next) {
        next = TAILQ_NEXT(folder, link);
        folder_free(folder);
    }
    map_done(&discovery->dry_names);
    free(discovery->principal);
    free(discovery->request_id);
    free(discovery);
}

static void advance(struct discovery *discovery)
{
    if (discovery->abandoned) {
        free_if_idle(discovery);
        return;
    }
    while (!discovery->ended && !discovery->paused && !discovery->registering) {
        const struct folder *head = TAILQ_FIRST(&discovery->queue);

        if (!head)
            end(discovery, NULL);
        else if (head->stage == FOLDER_TO_REPORT)
            settle_head(discovery, head);
        else
            break;
    }
    if (!discovery->ended && !discovery->paused)
        start_searches(discovery);
}

int discovery_start(const struct services *services, const struct discovery_request *request,
                    const struct discovery_sink *sink, struct discovery **ret_discovery,
                    struct error *err)
{
    struct storage *storage = NULL;

    if (storages_find(services->storages, request->location, &storage, err) < 0 ||
        authorize(services, request->principal, VERB_ADMIN, request->location, err) < 0)
        return -1;
    if (path_has_segment(request->location, LOG_FOLDER))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "%s is in a table's " LOG_FOLDER "; name the table or a folder above it",
                         request->location);

    struct discovery *discovery = xmalloc(sizeof(*discovery));
    struct folder *top = folder_new(xstrdup(request->location), 0);

    *discovery = (struct discovery){.services = services,
                                    .storage = storage,
                                    .sink = *sink,
                                    .principal = xstrdup(request->principal->name),
                                    .request_id = xstrdup(request->request_id),
                                    .dry_run = request->dry_run,
                                    .queued = 1};
    TAILQ_INIT(&discovery->queue);
    TAILQ_INSERT_HEAD(&discovery->queue, top, link);
    start_searches(discovery);
    *ret_discovery = discovery;
    return 0;
}

void discovery_resume(struct discovery *discovery)
{
    discovery->paused = false;
    advance(discovery);
}

struct discovery_counts discovery_counts(const struct discovery *discovery)
{
    return discovery->counts;
}

void discovery_free(struct discovery *discovery)
{
    if (!discovery)
        return;
    discovery->ended = true;
    discovery->abandoned = true;
    free_if_idle(discovery);
}
