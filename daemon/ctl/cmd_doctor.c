/* The command that says what is safe on each storage, and who writes around deltad. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/ctl/command.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "lib/location.h"

enum level {
    LEVEL_OK,
    LEVEL_WARNING,
    LEVEL_DANGER,
};

struct examination {
    struct client *client;
    json_t *findings;
    size_t dangers;

    /* Of the storage at hand. */
    const char *storage;
    bool conditional;
};

PRINTF_LIKE(3, 4)
static void report(struct examination *examination, enum level level, const char *format, ...)
{
    static const char *const levels[] = {"ok", "warning", "danger"};
    va_list arguments;

    va_start(arguments, format);
    json_t *text = json_vsprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(examination->findings,
                          json_pack("{ss ss so}", "storage", examination->storage, "level",
                                    levels[level], "text", text));
    examination->dangers += level == LEVEL_DANGER;
}

static const char *text_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_get_text(object, key);

    return text ? text : otherwise;
}

static void explain_probe(struct examination *examination, const char *url, const json_t *probe)
{
    const char *condition = text_or(probe, "conditional_put", "unknown");

    examination->conditional = text_equal(condition, "honoured");
    if (!json_is_true(json_object_get(probe, "consistent")))
        report(examination, LEVEL_DANGER,
               "A new object did not show at once in a read and a listing. Delta tables are not "
               "safe on this store, with or without deltad.");
    else
        report(examination, LEVEL_OK,
               "Writers that commit through deltad are safe with one another.");

    if (text_after(url, "file://"))
        report(examination, LEVEL_OK,
               "Engines that write the folder directly are safe beside deltad if they create "
               "commits atomically, as delta-rs does.");
    else if (examination->conditional)
        report(examination, LEVEL_OK,
               "The store honours conditional PUT. A direct writer is safe beside deltad only if "
               "it uses that, as delta-rs and Trino do by default. Spark up to Delta 4.4, Flink, "
               "and any engine that still uses DynamoDB must go through deltad.");
    else
        report(examination, LEVEL_WARNING,
               "Conditional PUT is %s by the store. Every writer must go through deltad: one that "
               "goes straight to the bucket can overwrite commits and be told that all is well.",
               condition);
}

static int examine_storage(struct examination *examination, const json_t *storage,
                           struct error *err)
{
    CLEANUP(freep) char *target = named_target("/v1/storages/", examination->storage, "/probe");
    const struct call call = {.method = "POST", .target = target, .body = &(struct buf){0}};
    json_auto_t *probe = NULL;

    examination->conditional = false;
    if (!text_equal(json_get_text(storage, "state"), "owned"))
        report(examination, LEVEL_DANGER, "deltad cannot commit here: %s",
               text_or(storage, "problem", "?"));
    else if (client_call(examination->client, &call, &probe, err) == 0)
        explain_probe(examination, text_or(storage, "url", ""), probe);
    else if (err->kind == ERR_PERMISSION_DENIED)
        return -1;
    else
        report(examination, LEVEL_DANGER, "The probe failed: %s", err->message);
    return 0;
}

static bool same_writer(const json_t *a, const json_t *b)
{
    return text_equal(json_get_text(a, "engine"), json_get_text(b, "engine")) &&
           text_equal(json_get_text(a, "user"), json_get_text(b, "user"));
}

/* One finding for each writer, at its last bypass. */
static void report_writers(struct examination *examination, const char *table,
                           const json_t *bypasses)
{
    size_t total = json_array_size(bypasses);

    for (size_t last = 0; last < total; last++) {
        const json_t *bypass = json_array_get(bypasses, last);
        const char *user = json_get_text(bypass, "user");
        size_t count = 0;
        bool later = false;

        for (size_t i = 0; i < total; i++) {
            bool same = same_writer(bypass, json_array_get(bypasses, i));
            count += same;
            later |= same && i > last;
        }
        if (!later)
            report(examination, examination->conditional ? LEVEL_WARNING : LEVEL_DANGER,
                   "%s%s%s bypasses deltad on %s: %zu recent commit(s), the last version %" PRId64
                   ". %s",
                   text_or(bypass, "engine", "An unnamed engine"), user ? " of " : "",
                   user ? user : "", table, count,
                   (int64_t)json_integer_value(json_object_get(bypass, "version")),
                   examination->conditional ? "That is safe only if it uses conditional PUT."
                                            : "It can overwrite commits.");
    }
}

/* Returns how many versions it examined, if it found nothing to report. */
static int64_t examine_table(struct examination *examination, const json_t *table)
{
    const char *name = text_or(table, "name", "");
    const char *state = text_or(table, "state", "active");
    CLEANUP(freep) char *target = named_target("/v1/tables/", name, "/bypasses");
    size_t before = json_array_size(examination->findings);
    json_auto_t *found = NULL;
    struct error err;

    if (!text_equal(state, "active"))
        report(examination, LEVEL_WARNING, "%s is %s, so deltad refuses its commits.", name, state);
    else if (client_get(examination->client, target, &found, &err) < 0)
        report(examination, LEVEL_WARNING, "%s could not be examined: %s", name, err.message);
    else
        report_writers(examination, name, json_object_get(found, "bypasses"));
    return json_array_size(examination->findings) == before
               ? json_integer_value(json_object_get(found, "examined"))
               : 0;
}

static void examine_tables(struct examination *examination, const char *url, const json_t *tables)
{
    size_t sound = 0;
    int64_t versions = 0;
    json_t *table = NULL;
    size_t index = 0;

    json_array_foreach (tables, index, table) {
        if (!location_contains(url, text_or(table, "location", "")))
            continue;
        int64_t examined = examine_table(examination, table);
        sound += examined > 0;
        versions += examined;
    }
    if (sound > 0)
        report(examination, LEVEL_OK,
               "The latest %" PRId64 " version(s) of %zu table(s) all came through deltad.",
               versions, sound);
}

/* The daemon's own count reaches further back than the versions examined. */
static void report_count(struct examination *examination, const json_t *status)
{
    int64_t count =
        json_integer_value(json_object_get(json_object_get(status, "commits"), "bypassed"));

    examination->storage = "(all)";
    if (count > 0)
        report(examination, LEVEL_WARNING,
               "Since it started, deltad has come upon %" PRId64
               " version(s) written around it. Its log names the tables.",
               count);
}

static void print_findings(const json_t *reply)
{
    const char *storage = NULL;
    json_t *finding = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(reply, "findings"), index, finding) {
        CLEANUP(freep) char *name = show_value(json_object_get(finding, "storage"));
        CLEANUP(freep) char *text = show_value(json_object_get(finding, "text"));

        if (!text_equal(storage, json_get_text(finding, "storage")))
            printf("%sStorage %s\n", storage ? "\n" : "", name);
        storage = json_get_text(finding, "storage");
        printf("  %-7s  %s\n", json_get_text(finding, "level"), text);
    }
}

static int run_doctor(const struct invocation *invocation, struct error *err)
{
    json_auto_t *reply = json_pack("{s[]}", "findings");
    struct examination examination = {.client = invocation->client,
                                      .findings = json_object_get(reply, "findings")};
    json_auto_t *status = NULL;
    json_auto_t *tables = NULL;
    json_t *storage = NULL;
    size_t index = 0;

    if (client_get(invocation->client, "/v1/status", &status, err) < 0 ||
        client_get_pages(invocation->client, "/v1/tables", "tables", INT64_MAX, &tables, err) < 0)
        return -1;
    if (json_array_size(json_object_get(status, "storages")) == 0)
        return error_set(err, ERR_PERMISSION_DENIED, "doctor needs admin on a storage");
    json_array_foreach (json_object_get(status, "storages"), index, storage) {
        examination.storage = text_or(storage, "name", "");
        if (examine_storage(&examination, storage, err) < 0)
            return -1;
        if (!text_equal(json_get_text(storage, "state"), "unreachable"))
            examine_tables(&examination, text_or(storage, "url", ""), tables);
    }
    report_count(&examination, status);
    print_reply(invocation, reply, print_findings);
    if (examination.dangers > 0)
        return error_set(err, ERR_INTERNAL, "%zu finding(s) of danger", examination.dangers);
    return 0;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "Say what is safe on each storage, and who bypasses deltad",
    .details = "Probes each storage and looks at each table's last 1,000 versions. It fails if it "
               "finds a danger.",
    .run = run_doctor,
};
