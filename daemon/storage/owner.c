#include "daemon/storage/owner.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/clock.h"
#include "lib/json.h"
#include "lib/log.h"
#include "lib/text.h"

#define RECORD_FORMAT 1
#define RECORD_BYTES_MAX 65536
#define HANDOVER_MS_MAX MS_PER_DAY

/* `_deltad/owner.json`. */
struct owner_record {
    bool exists;
    char daemon_id[64]; /* "" if the record cannot be understood */
    char host[256];
    int64_t started_ms;     /* tells a daemon from one started on a copy of its data directory */
    int64_t handover_ms;    /* how long a successor must wait: the lease and the life of a PUT */
    int64_t writes_from_ms; /* the end of a takeover's wait, so that a restart does not skip it */
};

struct owner {
    struct store *store;
    char *name;
    char *folder;
    char *url;
    int64_t lease_ms;
    owner_catch_up_fn *catch_up;
    void *catch_up_context;

    pthread_mutex_t checking; /* held through a check's I/O; guards the next five */
    struct owner_record ours;
    bool caught_up;
    bool announced;  /* this run has written the record */
    bool waiting;    /* our record has been in place, and its wait is not yet over */
    bool rival_seen; /* since the last wait began */

    pthread_mutex_t lock; /* guards the rest */
    struct owner_status status;
    int64_t lease_until_ms;
    uint64_t checks;
};

struct owner *owner_new(struct store *store, const char *name, const char *folder,
                        const struct owner_terms *terms)
{
    struct owner *owner = xcalloc(1, sizeof(*owner));

    owner->store = store;
    owner->name = xstrdup(name);
    owner->folder = xstrdup(folder);
    owner->url = xasprintf("%s/owner.json", folder);
    owner->lease_ms = terms->lease_ms;
    owner->ours.started_ms = clock_wall_ms();
    owner->ours.handover_ms = terms->lease_ms + terms->put_life_ms;
    snprintf(owner->ours.daemon_id, sizeof(owner->ours.daemon_id), "%s", terms->daemon_id);
    gethostname(owner->ours.host, sizeof(owner->ours.host) - 1);
    utf8_repair(owner->ours.host);
    pthread_mutex_init(&owner->checking, NULL);
    pthread_mutex_init(&owner->lock, NULL);
    error_format(&owner->status.problem, ERR_UNAVAILABLE, "storage %s has not been reached yet",
                 name);
    return owner;
}

void owner_free(struct owner *owner)
{
    if (!owner)
        return;
    free(owner->name);
    free(owner->folder);
    free(owner->url);
    free(owner);
}

void owner_set_catch_up(struct owner *owner, owner_catch_up_fn *catch_up, void *context)
{
    owner->catch_up = catch_up;
    owner->catch_up_context = context;
}

static void parse_record(const struct buf *bytes, struct owner_record *record)
{
    json_auto_t *json = NULL;
    const char *daemon_id = "";
    const char *host = "";
    json_int_t format = 0;
    json_int_t started = 0;
    json_int_t handover = 0;
    json_int_t writes_from = 0;
    struct error ignored;

    if (json_parse_object(buf_text(bytes), bytes->length, &json, &ignored) < 0 ||
        json_unpack(json, "{sI ss ss sI sI sI}", "format", &format, "daemon_id", &daemon_id, "host",
                    &host, "started_ms", &started, "handover_ms", &handover, "writes_from_ms",
                    &writes_from) < 0 ||
        format != RECORD_FORMAT || handover < 0 || handover > HANDOVER_MS_MAX)
        return;
    snprintf(record->daemon_id, sizeof(record->daemon_id), "%s", daemon_id);
    snprintf(record->host, sizeof(record->host), "%s", host);
    record->started_ms = started;
    record->handover_ms = handover;
    record->writes_from_ms = writes_from;
}

static int read_record(struct owner *owner, struct owner_record *ret_record, struct error *err)
{
    const struct store_range range = {0, RECORD_BYTES_MAX};
    CLEANUP(buf_done) struct buf bytes = {0};

    *ret_record = (struct owner_record){0};
    if (store_get(owner->store, owner->url, &range, &bytes, NULL, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    ret_record->exists = true;
    parse_record(&bytes, ret_record);
    return 0;
}

static int probe_once(struct owner *owner, struct error *err)
{
    enum store_condition condition = CONDITION_IGNORED;

    if (owner_status(owner).probed)
        return 0;
    if (store_probe(owner->store, owner->folder, &condition, err) < 0)
        return -1;
    pthread_mutex_lock(&owner->lock);
    owner->status.probed = true;
    owner->status.condition = condition;
    pthread_mutex_unlock(&owner->lock);
    return 0;
}

/* Writes our record in place of *record, then reads into it what is there. */
static int write_record(struct owner *owner, struct owner_record *record, struct error *err)
{
    const struct owner_record *ours = &owner->ours;
    CLEANUP(buf_done) struct buf bytes = {0};
    json_auto_t *json = json_pack(
        "{si ss ss sI sI sI}", "format", RECORD_FORMAT, "daemon_id", ours->daemon_id, "host",
        ours->host, "started_ms", (json_int_t)ours->started_ms, "handover_ms",
        (json_int_t)ours->handover_ms, "writes_from_ms", (json_int_t)ours->writes_from_ms);

    json_append(&bytes, json);
    buf_putc(&bytes, '\n');
    struct store_write write = {
        .url = owner->url,
        .data = bytes.data,
        .length = bytes.length,
        .if_absent = !record->exists && owner_status(owner).condition != CONDITION_REJECTED,
    };
    if (store_put(owner->store, &write, err) < 0 && err->kind != ERR_ALREADY_EXISTS)
        return -1;
    owner->announced = true;
    return read_record(owner, record, err);
}

static bool is_rival(const struct owner *owner, const struct owner_record *record)
{
    return record->exists && (strcmp(record->daemon_id, owner->ours.daemon_id) != 0 ||
                              (owner->announced && record->started_ms > owner->ours.started_ms));
}

static bool is_current(const struct owner *owner, const struct owner_record *record)
{
    return record->exists && !is_rival(owner, record) &&
           record->started_ms == owner->ours.started_ms;
}

/* An old owner's PUT of its record may land on top of a takeover's. A takeover is undone only by a
 * later one, or by a record that cannot be understood. */
static bool is_straggler(const struct owner *owner, const struct owner_record *rival)
{
    return owner->waiting && rival->daemon_id[0] != '\0' &&
           rival->started_ms < owner->ours.started_ms;
}

/* We take on a longer handover, since whoever cuts into our wait must outwait the rival too. */
static void note_rival(struct owner *owner, const struct owner_record *rival)
{
    owner->rival_seen = true;
    owner->ours.handover_ms = MAX(owner->ours.handover_ms, rival->handover_ms);
}

/* Makes our record the later one, whatever the rival's clock says. */
static void start_after(struct owner *owner, const struct owner_record *rival)
{
    int64_t after_ms = MIN(rival->started_ms, INT64_MAX - 1) + 1;

    owner->ours.started_ms = MAX(owner->ours.started_ms, MAX(after_ms, clock_wall_ms()));
}

static enum ownership yield_to_rival(struct owner *owner, const struct owner_record *rival,
                                     struct error *err)
{
    owner->waiting = false;
    if (rival->daemon_id[0] == '\0')
        error_format(err, ERR_NOT_OWNER, "%s is damaged or from a newer deltad", owner->url);
    else
        error_format(err, ERR_NOT_OWNER, "storage %s is owned by the deltad started on %s at %s",
                     owner->name, rival->host, time_format(rival->started_ms).text);
    error_format(err, ERR_NOT_OWNER,
                 "%s. If that daemon is stopped for good, or its data directory is lost, run: "
                 "deltactl takeover %s",
                 err->message, owner->name);
    return OWNERSHIP_OTHER_OWNER;
}

/* Makes the record ours. Whoever had it last may write until its handover has passed. */
static int assume(struct owner *owner, struct owner_record *record, struct error *err)
{
    struct owner_record *ours = &owner->ours;

    owner->caught_up = false;
    if (probe_once(owner, err) < 0)
        return -1;
    if (!is_rival(owner, record) && record->writes_from_ms > clock_wall_ms()) {
        ours->writes_from_ms = MAX(ours->writes_from_ms, record->writes_from_ms);
        ours->handover_ms = MAX(ours->handover_ms, record->handover_ms);
    }
    if (!owner->rival_seen)
        return write_record(owner, record, err);

    /* The rival's lease can be renewed until our record is in place, so the wait counts from then.
     * The first write carries a longer one in case of a crash before the second. */
    ours->writes_from_ms = clock_wall_ms() + 2 * ours->handover_ms;
    if (write_record(owner, record, err) < 0)
        return -1;
    if (!is_current(owner, record))
        return 0;
    ours->writes_from_ms = clock_wall_ms() + ours->handover_ms;
    owner->rival_seen = false;
    return write_record(owner, record, err);
}

static enum ownership catch_up(struct owner *owner, struct error *err)
{
    int result =
        owner->caught_up || !owner->catch_up ? 0 : owner->catch_up(owner->catch_up_context, err);

    owner->caught_up = result == 0;
    if (result <= 0)
        return result == 0 ? OWNERSHIP_OWNED : OWNERSHIP_UNREACHABLE;
    error_format(err, ERR_NOT_OWNER, "storage %s is being taken over; its catalog is being read",
                 owner->name);
    return OWNERSHIP_TAKING_OVER;
}

static enum ownership establish(struct owner *owner, bool take_over, struct error *err)
{
    struct owner_record record;

    if (read_record(owner, &record, err) < 0)
        return OWNERSHIP_UNREACHABLE;
    if (is_rival(owner, &record)) {
        note_rival(owner, &record);
        if (take_over)
            start_after(owner, &record);
        else if (is_straggler(owner, &record))
            log_warning("storage %s: an old owner's record has landed late, so the takeover's wait "
                        "starts again",
                        owner->name);
        else
            return yield_to_rival(owner, &record, err);
    }
    if ((!is_current(owner, &record) || owner->rival_seen) && assume(owner, &record, err) < 0)
        return OWNERSHIP_UNREACHABLE;
    if (is_rival(owner, &record)) {
        note_rival(owner, &record);
        if (!is_straggler(owner, &record))
            return yield_to_rival(owner, &record, err);
    }
    if (!is_current(owner, &record)) {
        error_format(err, ERR_STORE_UNAVAILABLE, "%s does not read back as written", owner->url);
        return OWNERSHIP_UNREACHABLE;
    }

    int64_t left_ms = owner->ours.writes_from_ms - clock_wall_ms();
    owner->waiting = left_ms > 0;
    if (!owner->waiting)
        return catch_up(owner, err);
    error_format(err, ERR_NOT_OWNER,
                 "storage %s is being taken over; its old owner may write for %" PRId64 " s more",
                 owner->name, left_ms / 1000 + 1);
    return OWNERSHIP_TAKING_OVER;
}

/* With `checking` held. */
static enum ownership check(struct owner *owner, bool take_over, struct error *err)
{
    int64_t began_ms = clock_steady_ms();
    enum ownership ownership = establish(owner, take_over, err);

    if (ownership == OWNERSHIP_UNREACHABLE)
        error_format(err, err->kind->status >= 500 ? err->kind : ERR_STORE_REFUSED,
                     "storage %s: %s", owner->name, err->message);

    pthread_mutex_lock(&owner->lock);
    bool changed = ownership != owner->status.ownership;
    owner->status.ownership = ownership;
    if (ownership == OWNERSHIP_OWNED)
        owner->lease_until_ms = began_ms + owner->lease_ms;
    else
        owner->status.problem = *err;
    if (ownership == OWNERSHIP_OTHER_OWNER || ownership == OWNERSHIP_TAKING_OVER)
        owner->lease_until_ms = 0;
    if (ownership != OWNERSHIP_UNREACHABLE)
        owner->status.has_rival = ownership != OWNERSHIP_OWNED;
    owner->checks++;
    pthread_mutex_unlock(&owner->lock);

    if (changed && ownership == OWNERSHIP_OWNED)
        log_info("storage %s is ready", owner->name);
    else if (changed)
        log_warning("%s", err->message);
    return ownership;
}

void owner_check(struct owner *owner)
{
    struct error err;

    pthread_mutex_lock(&owner->checking);
    check(owner, false, &err);
    pthread_mutex_unlock(&owner->checking);
}

int owner_take_over(struct owner *owner, struct error *err)
{
    pthread_mutex_lock(&owner->checking);
    owner->caught_up = false;
    enum ownership ownership = check(owner, true, err);
    pthread_mutex_unlock(&owner->checking);
    return ownership == OWNERSHIP_OWNED || ownership == OWNERSHIP_TAKING_OVER ? 0 : -1;
}

static bool holds_lease(struct owner *owner, uint64_t *ret_checks)
{
    pthread_mutex_lock(&owner->lock);
    bool holds = clock_steady_ms() < owner->lease_until_ms;
    *ret_checks = owner->checks;
    pthread_mutex_unlock(&owner->lock);
    return holds;
}

bool owner_holds_lease(struct owner *owner)
{
    uint64_t checks = 0;

    return holds_lease(owner, &checks);
}

int owner_permit(struct owner *owner, enum store_condition *ret_condition, struct error *err)
{
    uint64_t checks_before = 0;
    uint64_t checks = 0;

    if (!holds_lease(owner, &checks_before)) {
        /* Those who waited for another's check share its result. */
        pthread_mutex_lock(&owner->checking);
        if (!holds_lease(owner, &checks) && checks == checks_before)
            check(owner, false, err);
        pthread_mutex_unlock(&owner->checking);
    }

    struct owner_status status = owner_status(owner);
    if (holds_lease(owner, &checks)) {
        *ret_condition = status.condition;
        return 0;
    }
    if (status.ownership == OWNERSHIP_OWNED)
        return error_set(err, ERR_STORE_UNAVAILABLE,
                         "storage %s answers too slowly to renew the owner's lease", owner->name);
    *err = status.problem;
    return -1;
}

struct owner_status owner_status(struct owner *owner)
{
    pthread_mutex_lock(&owner->lock);
    struct owner_status status = owner->status;
    pthread_mutex_unlock(&owner->lock);
    return status;
}

const char *ownership_name(enum ownership ownership)
{
    static const char *const names[] = {
        [OWNERSHIP_STARTING] = "starting",       [OWNERSHIP_OWNED] = "owned",
        [OWNERSHIP_UNREACHABLE] = "unreachable", [OWNERSHIP_OTHER_OWNER] = "other_owner",
        [OWNERSHIP_TAKING_OVER] = "taking_over",
    };

    return names[ownership];
}
