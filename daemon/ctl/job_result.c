#include <stdio.h>

#include "daemon/ctl/job.h"
#include "daemon/ctl/output.h"

static void print_each(const char *label, const json_t *values)
{
    json_t *value = NULL;
    size_t index = 0;

    json_array_foreach (values, index, value) {
        CLEANUP(freep) char *text = show_value(value);
        printf("%s%s\n", label, text);
    }
}

static void print_checkpoint(const json_t *result)
{
    long long version = json_integer_value(json_object_get(result, "version"));
    CLEANUP(freep) char *actions = show_count(json_object_get(result, "actions"), "action");
    CLEANUP(freep) char *size = show_size(json_object_get(result, "size_bytes"));

    if (json_is_true(json_object_get(result, "written")))
        printf("Wrote the checkpoint of version %lld: %s, %s\n", version, actions, size);
    else
        printf("Version %lld has a checkpoint already\n", version);
}

/* Leaves the last line open. */
static void print_deleted(const json_t *result)
{
    CLEANUP(freep) char *files = show_count(json_object_get(result, "files"), "file");
    CLEANUP(freep) char *size = show_size(json_object_get(result, "bytes"));
    bool dry_run = json_is_true(json_object_get(result, "dry_run"));

    print_each("", json_object_get(result, "paths"));
    printf("%s %s (%s)", dry_run ? "Would delete" : "Deleted", files, size);
}

static void print_note(const json_t *result)
{
    CLEANUP(freep) char *note = show_value(json_object_get(result, "note"));

    if (json_get_text(result, "note"))
        printf("Note: %s\n", note);
}

static void print_cleanup(const json_t *result)
{
    const json_t *oldest = json_object_get(result, "oldest_version");

    print_deleted(result);
    if (json_is_integer(oldest))
        printf(", leaving the log from version %lld on", json_integer_value(oldest));
    putchar('\n');
    print_note(result);
}

static void print_vacuum(const json_t *result)
{
    print_deleted(result);
    printf(", with a retention of %g h\n",
           json_number_value(json_object_get(result, "retention_hours")));
    print_note(result);
}

static void print_check(const json_t *result)
{
    const json_t *missing = json_object_get(result, "missing_files");
    const json_t *oldest = json_object_get(result, "oldest_readable_version");
    const json_t *unchecked = json_object_get(result, "unchecked_count");
    long long unlisted = json_integer_value(json_object_get(result, "missing_count")) -
                         (long long)json_array_size(missing);
    CLEANUP(grid_done) struct grid facts = {.columns = 2};
    json_t *gap = NULL;
    size_t index = 0;

    grid_add_pair(&facts, "Healthy",
                  xstrdup(json_is_true(json_object_get(result, "healthy")) ? "yes" : "no"));
    grid_add_pair(&facts, "Version", show_value(json_object_get(result, "version")));
    if (json_is_integer(oldest))
        grid_add_pair(&facts, "Oldest readable", show_value(oldest));
    grid_print(&facts);
    print_each("Problem: ", json_object_get(result, "problems"));
    json_array_foreach (json_object_get(result, "gaps"), index, gap) {
        printf("Gap in the log: versions %lld to %lld\n",
               json_integer_value(json_object_get(gap, "first")),
               json_integer_value(json_object_get(gap, "last")));
    }
    print_each("Missing: ", missing);
    if (unlisted > 0)
        printf("Missing: %lld more\n", unlisted);
    if (json_integer_value(unchecked) > 0) {
        CLEANUP(freep) char *files = show_count(unchecked, "file");
        printf("Not checked: %s outside the table's storage\n", files);
    }
}

static void print_convert(const json_t *result)
{
    CLEANUP(freep) char *name = show_value(json_object_get(result, "name"));
    CLEANUP(freep) char *files = show_count(json_object_get(result, "files"), "file");
    CLEANUP(freep) char *rows = show_count(json_object_get(result, "rows"), "row");
    CLEANUP(freep) char *size = show_size(json_object_get(result, "bytes"));

    printf("Converted to the table %s: %s, %s, %s\n", name, files, rows, size);
}

static void print_iceberg(const json_t *result)
{
    CLEANUP(freep) char *location = show_value(json_object_get(result, "metadata_location"));
    CLEANUP(freep)
    char *written = show_count(json_object_get(result, "manifests_written"), "manifest");

    printf("Version %lld is exported: %s written, %lld reused\n%s\n",
           json_integer_value(json_object_get(result, "version")), written,
           json_integer_value(json_object_get(result, "manifests_reused")), location);
}

static void print_bins(const json_t *bins)
{
    CLEANUP(grid_done)
    struct grid grid = grid_with_titles((const char *[]){"PARTITION", ">FILES", ">SIZE", NULL});
    json_t *bin = NULL;
    size_t index = 0;

    json_array_foreach (bins, index, bin) {
        grid_add(&grid, show_list(json_object_get(bin, "partition")));
        grid_add(&grid, show_value(json_object_get(bin, "files")));
        grid_add(&grid, show_size(json_object_get(bin, "bytes")));
    }
    if (json_array_size(bins) > 0)
        grid_print(&grid);
}

static void print_rewritten(const json_t *result)
{
    const json_t *removed = json_object_get(result, "files_removed");
    const json_t *versions = json_object_get(result, "versions");
    size_t commits = json_array_size(versions);
    CLEANUP(freep) char *old_files = show_count(removed, "file");
    CLEANUP(freep) char *old_size = show_size(json_object_get(result, "bytes_removed"));
    CLEANUP(freep) char *new_files = show_count(json_object_get(result, "files_added"), "file");
    CLEANUP(freep) char *new_size = show_size(json_object_get(result, "bytes_added"));
    CLEANUP(freep) char *bins = show_count(json_object_get(result, "bins"), "bin");
    long long last = json_integer_value(json_array_get(versions, commits - 1));

    if (json_integer_value(removed) == 0)
        puts(json_is_true(json_object_get(result, "dry_run")) ? "Would rewrite nothing"
                                                              : "Rewrote nothing");
    else if (json_is_true(json_object_get(result, "dry_run")))
        printf("Would rewrite %s (%s) in %s\n", old_files, old_size, bins);
    else if (commits == 1)
        printf("Rewrote %s (%s) as %s (%s), in version %lld\n", old_files, old_size, new_files,
               new_size, last);
    else
        printf("Rewrote %s (%s) as %s (%s), in %zu commits up to version %lld\n", old_files,
               old_size, new_files, new_size, commits, last);
}

static void print_remains(const json_t *places)
{
    json_t *place = NULL;
    size_t index = 0;

    if (json_array_size(places) > 0)
        puts("\nDeleted values may remain in:");
    json_array_foreach (places, index, place) {
        CLEANUP(freep) char *where = show_value(json_object_get(place, "where"));
        CLEANUP(freep) char *detail = show_value(json_object_get(place, "detail"));
        CLEANUP(freep) char *until = show_value(json_object_get(place, "until"));

        printf("  %s, until %s\n    %s\n", where, json_get_text(place, "until") ? until : "you act",
               detail);
    }
}

static void print_rewrite(const json_t *result)
{
    json_t *file = NULL;
    size_t index = 0;

    print_bins(json_object_get(result, "plan"));
    print_rewritten(result);
    json_array_foreach (json_object_get(result, "skipped"), index, file) {
        CLEANUP(freep) char *path = show_value(json_object_get(file, "path"));
        CLEANUP(freep) char *reason = show_value(json_object_get(file, "reason"));
        printf("Skipped %s: %s\n", path, reason);
    }
    print_note(result);
    print_remains(json_object_get(result, "remains"));
}

static void print_any(const json_t *result)
{
    CLEANUP(grid_done) struct grid facts = {.columns = 2};
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)result, key, value) {
        grid_add_pair(&facts, key, show_value(value));
    }
    grid_print(&facts);
}

void job_print_result(const json_t *job)
{
    static const struct {
        const char *type;
        reply_printer *print;
    } printers[] = {
        {"checkpoint", print_checkpoint},  {"cleanup", print_cleanup},
        {"vacuum", print_vacuum},          {"check", print_check},
        {"convert", print_convert},        {"optimize", print_rewrite},
        {"spark_optimize", print_rewrite}, {"purge", print_rewrite},
        {"iceberg", print_iceberg},
    };
    const json_t *result = json_object_get(job, "result");
    reply_printer *print = print_any;

    for (size_t i = 0; i < ARRAY_LEN(printers); i++)
        if (text_equal(json_get_text(job, "type"), printers[i].type))
            print = printers[i].print;
    if (json_is_object(result))
        print(result);
}
