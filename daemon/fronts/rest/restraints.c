/* The routes of holds and pins. */
#include <inttypes.h>
#include <string.h>

#include "daemon/fronts/rest/routes.h"
#include "daemon/maintenance/schedule/restraints.h"
#include "daemon/maintenance/schedule/scheduler.h"
#include "lib/clock.h"
#include "lib/random.h"

#define HOLD_SECONDS_MAX (30 * SECONDS_PER_DAY)
#define PIN_SECONDS_MAX (36500 * SECONDS_PER_DAY)
#define NAME_BYTES_MAX 200
#define REASON_BYTES_MAX 1000

static struct restraints *restraints_of(const struct front_call *call)
{
    return scheduler_restraints(call->services->scheduler);
}

static json_t *describe_restraint(const struct restraint *restraint)
{
    json_t *object =
        json_pack("{ss ss ss? so}", "name", restraint->name, "principal", restraint->principal,
                  "reason", *restraint->reason ? restraint->reason : NULL, "expires",
                  restraint->expires_ms ? json_integer(restraint->expires_ms) : json_null());

    if (restraint->kind == RESTRAINT_PIN)
        json_object_set_new(object, "version", json_integer(restraint->version));
    return object;
}

static int list_restraints(struct front_call *call, enum restraint_kind kind, const char *key)
{
    json_t *list = json_array();

    for (const struct restraint *restraint = NULL;
         (restraint = restraints_next(restraints_of(call), call->location, kind, restraint));)
        json_array_append_new(list, describe_restraint(restraint));
    return call_reply(call, 200, json_pack("{so}", key, list));
}

int get_holds(struct front_call *call, UNUSED struct error *err)
{
    return list_restraints(call, RESTRAINT_HOLD, "holds");
}

int get_pins(struct front_call *call, UNUSED struct error *err)
{
    return list_restraints(call, RESTRAINT_PIN, "pins");
}

static void reply_restraint(void *context, const struct restraint *restraint,
                            const struct error *err)
{
    struct front_call *call = context;

    if (err)
        call_fail(call, err);
    else
        call_reply(call, text_equal(rest_of(call)->route->method, "POST") ? 201 : 200,
                   describe_restraint(restraint));
}

static int parse_request(struct front_call *call, const char *const *fields, struct error *err)
{
    const char *text = call->body.length > 0 ? call->body.data : "{}";

    if (json_parse_object(text, MAX(call->body.length, strlen(text)), &call->json, err) < 0)
        return error_wrap(err, "the request's body");
    return json_check_keys(call->json, fields, err);
}

static int place(struct front_call *call, enum restraint_kind kind, struct error *err)
{
    CLEANUP(freep) char *made = xasprintf("%s-%.8s", restraint_kind_name(kind), random_uuid().text);
    struct restraint wanted = {.kind = kind,
                               .location = call->location,
                               .name = made,
                               .principal = call->principal->name,
                               .reason = "",
                               .version = call->asked.version};
    bool is_hold = kind == RESTRAINT_HOLD;
    int64_t seconds_max = is_hold ? HOLD_SECONDS_MAX : PIN_SECONDS_MAX;
    int64_t seconds = seconds_max;

    if (json_read_text(call->json, "name", JSON_OPTIONAL, &wanted.name, err) < 0 ||
        json_read_text(call->json, "reason", JSON_OPTIONAL, &wanted.reason, err) < 0 ||
        json_read_int(call->json, "seconds", is_hold ? JSON_REQUIRED : JSON_OPTIONAL, &seconds,
                      err) < 0)
        return -1;
    if (*wanted.name == '\0' || strlen(wanted.name) > NAME_BYTES_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "'name' must have 1 to %d bytes",
                         NAME_BYTES_MAX);
    if (strlen(wanted.reason) > REASON_BYTES_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "'reason' must have at most %d bytes",
                         REASON_BYTES_MAX);
    if (seconds < 1 || seconds > seconds_max)
        return error_set(err, ERR_INVALID_ARGUMENT, "'seconds' must be from 1 to %" PRId64,
                         seconds_max);
    if (json_is_number(json_object_get(call->json, "seconds")))
        wanted.expires_ms = clock_wall_ms() + seconds * 1000;
    restraints_place(restraints_of(call), call->name, &wanted, reply_restraint, call);
    return 0;
}

int post_hold(struct front_call *call, struct error *err)
{
    static const char *const fields[] = {"name", "seconds", "reason", NULL};

    return parse_request(call, fields, err) < 0 ? -1 : place(call, RESTRAINT_HOLD, err);
}

static int place_pin(struct front_call *call, struct error *err)
{
    call->asked.version = call->newest_version;
    if (json_read_int(call->json, "version", JSON_OPTIONAL, &call->asked.version, err) < 0)
        return -1;
    if (call->asked.version < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "'version' must not be negative");
    if (call->asked.version > call->newest_version)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "version %" PRId64 " does not exist; the newest is %" PRId64,
                         call->asked.version, call->newest_version);
    return place(call, RESTRAINT_PIN, err);
}

int post_pin(struct front_call *call, struct error *err)
{
    static const char *const fields[] = {"name", "version", "seconds", "reason", NULL};

    if (parse_request(call, fields, err) < 0)
        return -1;
    return call_offload(call, call_find_newest, place_pin, err);
}

static int lift(struct front_call *call, enum restraint_kind kind, struct error *err)
{
    const char *parameter = restraint_kind_name(kind);
    const struct restraint which = {
        .kind = kind, .location = call->location, .name = call_query(call, parameter)};

    if (!which.name)
        return error_set(err, ERR_INVALID_ARGUMENT, "say which one with ?%s=NAME", parameter);
    restraints_lift(restraints_of(call), call->principal, &which, reply_restraint, call);
    return 0;
}

int delete_hold(struct front_call *call, struct error *err)
{
    return lift(call, RESTRAINT_HOLD, err);
}

int delete_pin(struct front_call *call, struct error *err)
{
    return lift(call, RESTRAINT_PIN, err);
}
