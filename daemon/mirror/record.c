#include "daemon/mirror/record.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "daemon/catalog/name.h"
#include "lib/text.h"

#define REVISION_MAX (INT64_C(1) << 53)
#define DISPLACED_SUFFIX_BYTES_MAX 17

static const char *const mode_names[] = {
    [TABLE_ACTIVE] = "active", [TABLE_FROZEN] = "frozen", [TABLE_RELEASED] = "released"};

json_t *record_of_table(const struct table_record *table, bool removed)
{
    return json_pack("{ss ss si sb ss ss sI sI sb}", "kind", "table", "location", table->location,
                     "revision", 0, "removed", removed, "name", table->name, "mode",
                     mode_names[table->mode], "version", (json_int_t)table->version,
                     "adopted_version", (json_int_t)table->adopted_version, "created_here",
                     table->created_here);
}

json_t *record_of_restraint(const struct restraint *restraint, bool removed)
{
    return json_pack(
        "{ss ss si sb ss ss ss sI sI}", "kind", restraint->kind == RESTRAINT_PIN ? "pin" : "hold",
        "location", restraint->location, "revision", 0, "removed", removed, "name", restraint->name,
        "principal", restraint->principal, "reason", restraint->reason, "expires_ms",
        (json_int_t)restraint->expires_ms, "version", (json_int_t)restraint->version);
}

static int read_table(const json_t *json, struct table_record *table, struct error *err)
{
    const char *mode = NULL;

    if (json_read_text(json, "name", JSON_REQUIRED, &table->name, err) < 0 ||
        json_read_text(json, "mode", JSON_REQUIRED, &mode, err) < 0 ||
        json_read_int(json, "version", JSON_REQUIRED, &table->version, err) < 0 ||
        json_read_int(json, "adopted_version", JSON_REQUIRED, &table->adopted_version, err) < 0 ||
        json_read_bool(json, "created_here", JSON_REQUIRED, &table->created_here, err) < 0)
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
    if (record.is_table) {
        record.table.location = record.location;
        if (read_table(json, &record.table, err) < 0)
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

char *record_displaced_name(const struct record *record)
{
    const char *name = record->table.name;
    const char *dot = strrchr(name, '.');
    size_t last_part_at = dot ? (size_t)(dot - name) + 1 : 0;

    return xasprintf("%.*s_%" PRId64,
                     (int)(last_part_at + NAME_PART_BYTES_MAX - DISPLACED_SUFFIX_BYTES_MAX), name,
                     record->revision);
}
