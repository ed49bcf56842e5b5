#include "proto/optimize/input_file.h"

#include "proto/action.h"

static int64_t number_in(const json_t *add, const char *key)
{
    const json_t *number = json_object_get(add, key);

    return json_is_integer(number) ? json_integer_value(number) : NO_NUMBER;
}

void input_files_add(struct input_files *files, const json_t *add)
{
    const char *stats = json_get_text(add, "stats");
    json_t *vector = json_object_get(add, "deletionVector");

    files->items = array_grow(files->items, files->count, &files->capacity, sizeof(*files->items));
    files->items[files->count++] = (struct input_file){
        .path = xstrdup(json_get_text(add, "path")),
        .size = MAX(number_in(add, "size"), 1),
        .rows = stats ? stats_num_records(span_of(stats)) : -1,
        .ids = {number_in(add, "baseRowId"), number_in(add, "defaultRowCommitVersion")},
        .vector = json_is_null(vector) ? NULL : json_incref(vector),
    };
}

void input_files_done(struct input_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        json_decref(files->items[i].vector);
    }
    free(files->items);
    *files = (struct input_files){0};
}
