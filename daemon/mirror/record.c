#include "daemon/mirror/record.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "daemon/catalog/name.h"
#include "lib/text.h"

#define REVISION_MAX (INT64_C(1) << 53)
#define DISPLACED_DIGITS 12

static const char *const mode_names[] = {
    [TABLE_ACTIVE] = "active", [TABLE_FROZEN] = "frozen", [TABLE_RELEASED] = "released"};

static const char *const phase_names[] = {
    [TABLE_STAGED] = "staged", [TABLE_DROPPED] = "dropped", [TABLE_ERASING] = "erasing"};

json_t *record_of_table(const struct table_record *table, bool removed)
{
    json_t *json = json_pack(
        "{ss ss si sb ss ss sI sI sb ss* sb sI}", "kind", "table", "location", table->location,
        "revision", 0, "removed", removed || table->phase != TABLE_LIVE, "name", table->name,
        "mode", mode_names[table->mode], "version", (json_int_t)table->version, "adopted_version",
        (json_int_t)table->adopted_version, "created_here", table->created_here, "id", table->id,
        "managed", table->managed, "created_ms", (json_int_t)table->created_ms);

    if (json && !removed && table->phase != TABLE_LIVE)
        json_object_update_new(json, json_pack("{ss ss* sI sI}", "phase", phase_names[table->phase],
                                               "stager", table->stager, "closed_ms",
                                               (json_int_t)table->closed_ms, "expires_ms",
                                               (json_int_t)table->expires_ms));
    return json;
}

json_t *record_of_restraint(const struct restraint *restraint, bool removed)
{
    return json_pack(
        "{ss ss si sb ss ss ss sI sI}", "kind", restraint->kind == RESTRAINT_PIN ? "pin" : "hold",
        "location", restraint->location, "revision", 0, "removed", removed, "name", restraint->name,
        "principal", restraint->principal, "reason", restraint->reason, "expires_ms",
        (json_int_t)restraint->expires_ms, "version", (json_int_t)restraint->version);
}

static int read_id(const json_t *json, enum json_need need, const char **ret_id, struct error *err)
{
    const size_t length = sizeof(struct uuid_text) - 1;

    if (json_read_text(json, "id", need, ret_id, err) < 0)
        return -1;
    if (*ret_id && (strlen(*ret_id) != length || strspn(*ret_id, "0123456789abcdef-") != length))
        return error_set(err, ERR_INVALID_ARGUMENT, "its id is not a UUID");
    return 0;
}

static int read_phase(const json_t *json, struct table_record *table, struct error *err)
{
    const char *phase = NULL;

    if (json_read_text(json, "phase", JSON_OPTIONAL, &phase, err) < 0)
        return -1;
    if (!phase)
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(phase_names); i++)
        if (text_equal(phase, phase_names[i]))
            table->phase = (enum table_phase)i;
    if (table->phase == TABLE_LIVE)
        return error_set(err, ERR_INVALID_ARGUMENT, "the phase '%.40s' is unknown", phase);
    if (!table->managed || !table->id || !json_is_true(json_object_get(json, "removed")))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "only a managed table that is removed has a phase");
    if (json_read_text(json, "stager", table->phase == TABLE_STAGED ? JSON_REQUIRED : JSON_OPTIONAL,
                       &table->stager, err) < 0 ||
        json_read_int(json, "closed_ms", JSON_REQUIRED, &table->closed_ms, err) < 0 ||
        json_read_int(json, "expires_ms", JSON_REQUIRED, &table->expires_ms, err) < 0)
        return -1;
    return 0;
}

static int read_namespace(const json_t *json, const char **ret_name, struct error *err)
{
    const char *id = NULL;
    json_t *properties = NULL;

    if (json_read_text(json, "name", JSON_REQUIRED, ret_name, err) < 0 ||
        read_id(json, JSON_REQUIRED, &id, err) < 0)
        return -1;
    return json_read_object(json, "properties", JSON_OPTIONAL, &properties, err);
}

static int read_table(const json_t *json, struct table_record *table, struct error *err)
{
    const char *mode = NULL;

    if (json_read_text(json, "name", JSON_REQUIRED, &table->name, err) < 0 ||
        json_read_text(json, "mode", JSON_REQUIRED, &mode, err) < 0 ||
        json_read_int(json, "version", JSON_REQUIRED, &table->version, err) < 0 ||
        json_read_int(json, "adopted_version", JSON_REQUIRED, &table->adopted_version, err) < 0 ||
        json_read_bool(json, "created_here", JSON_REQUIRED, &table->created_here, err) < 0 ||
        read_id(json, JSON_OPTIONAL, &table->id, err) < 0 ||
        json_read_bool(json, "managed", JSON_OPTIONAL, &table->managed, err) < 0 ||
        json_read_int(json, "created_ms", JSON_OPTIONAL, &table->created_ms, err) < 0 ||
        read_phase(json, table, err) < 0)
        return -1;
    if (table->version < -1 || table->adopted_version < -1)
        return error_set(err, ERR_INVALID_ARGUMENT, "a version is negative");
    for (size_t i = 0; i < ARRAY_LEN(mode_names); i++) {
        if (text_equal(mode, mode_names[i])) {
            table->mode = (enum table_mode)i;
            return 0;
        }
    }
    return error_set(err, ERR_INVALID_ARGUMENT, "the mode '%.40s' is unknown", mode);
}

static int read_restraint(const json_t *json, struct restraint *restraint, struct error *err)
{
    if (json_read_text(json, "name", JSON_REQUIRED, &restraint->name, err) < 0 ||
        json_read_text(json, "principal", JSON_REQUIRED, &restraint->principal, err) < 0 ||
        json_read_text(json, "reason", JSON_REQUIRED, &restraint->reason, err) < 0 ||
        json_read_int(json, "expires_ms", JSON_REQUIRED, &restraint->expires_ms, err) < 0 ||
        json_read_int(json, "version", JSON_REQUIRED, &restraint->version, err) < 0)
        return -1;
    if (restraint->expires_ms < 0 || (restraint->kind == RESTRAINT_PIN && restraint->version < 0))
        return error_set(err, ERR_INVALID_ARGUMENT, "its expiry or version is negative");
    return 0;
}

int record_read(const json_t *json, struct record *ret_record, struct error *err)
{
    struct record record = {.key = ""};

    if (json_read_text(json, "kind", JSON_REQUIRED, &record.kind, err) < 0 ||
        json_read_text(json, "location", JSON_REQUIRED, &record.location, err) < 0 ||
        json_read_int(json, "revision", JSON_REQUIRED, &record.revision, err) < 0 ||
        json_read_bool(json, "removed", JSON_REQUIRED, &record.removed, err) < 0)
        return -1;
    if (record.revision < 0 || record.revision > REVISION_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "its revision is out of range");

    record.is_table = text_equal(record.kind, "table");
    record.is_namespace = text_equal(record.kind, "namespace");
    if (record.is_table) {
        record.table.revision = record.revision;
        record.table.location = record.location;
        if (read_table(json, &record.table, err) < 0)
            return -1;
    } else if (record.is_namespace) {
        if (read_namespace(json, &record.key, err) < 0)
            return -1;
    } else if (text_equal(record.kind, "pin") || text_equal(record.kind, "hold")) {
        record.restraint.kind = text_equal(record.kind, "pin") ? RESTRAINT_PIN : RESTRAINT_HOLD;
        record.restraint.location = record.location;
        if (read_restraint(json, &record.restraint, err) < 0)
            return -1;
        record.key = record.restraint.name;
    } else {
        return error_set(err, ERR_INVALID_ARGUMENT, "the kind '%.40s' is from a newer deltad",
                         record.kind);
    }
    *ret_record = record;
    return 0;
}

struct record record_view(const json_t *json)
{
    struct record record = {0};
    struct error err;
    int result = record_read(json, &record, &err);

    assert(result == 0);
    return record;
}

char *record_displaced_name(const char *name, const char *location)
{
    const struct digest digest = digest_of(location, strlen(location));
    const char *dot = strrchr(name, '.');
    size_t last_part_at = dot ? (size_t)(dot - name) + 1 : 0;

    return xasprintf("%.*s_%.*s", (int)(last_part_at + NAME_PART_BYTES_MAX - 1 - DISPLACED_DIGITS),
                     name, DISPLACED_DIGITS, digest_hex(&digest).text);
}

/* A version 8 UUID, which no random one equals. */
struct uuid_text record_derived_id(const char *text)
{
    const struct digest digest = digest_of(text, strlen(text));
    const struct digest_text hex = digest_hex(&digest);
    struct uuid_text id;

    snprintf(id.text, sizeof(id.text), "%.8s-%.4s-8%.3s-8%.3s-%.12s", hex.text, hex.text + 8,
             hex.text + 12, hex.text + 15, hex.text + 18);
    return id;
}
