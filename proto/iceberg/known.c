#include "proto/iceberg/known.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/text.h"

struct id_text {
    char text[24];
};

static struct id_text id_text(int64_t id)
{
    struct id_text key;

    snprintf(key.text, sizeof(key.text), "%" PRId64, id);
    return key;
}

bool id_set_has(const json_t *set, int64_t id)
{
    return json_object_get(set, id_text(id).text);
}

void id_set_add(json_t *set, int64_t id)
{
    json_object_set_new(set, id_text(id).text, json_true());
}

int32_t entry_id(const json_t *entry)
{
    return (int32_t)json_integer_value(json_object_get(entry, "field-id"));
}

json_t *entry_fields(const json_t *entry)
{
    return json_object_get(entry, "fields");
}

bool entry_is_stray(const json_t *entry)
{
    return !json_object_get(entry, "type");
}

bool entry_has_name(const json_t *entry, const char *name)
{
    const json_t *names = json_object_get(entry, "names");

    for (size_t i = 0; i < json_array_size(names); i++)
        if (text_equal(json_string_value(json_array_get(names, i)), name))
            return true;
    return false;
}

static struct field_keys *keys_of_children(struct field_index *index, const json_t *parent)
{
    struct field_keys *keys = field_index_keys(index, parent);

    for (json_t *entry; (entry = json_array_get(keys->fields, keys->entered)); keys->entered++) {
        const json_t *names = json_object_get(entry, "names");

        field_keys_add_id(keys, entry_id(entry), entry);
        for (size_t i = 0; i < json_array_size(names); i++) {
            const char *name = json_string_value(json_array_get(names, i));

            if (name && i == 0)
                field_keys_add_name(keys, name, entry);
            else if (name)
                field_keys_add_alias(keys, name, entry);
        }
    }
    return keys;
}

void entry_add_name(struct field_index *index, const json_t *parent, json_t *entry,
                    const char *name)
{
    if (entry_has_name(entry, name))
        return;
    json_array_append_new(json_object_get(entry, "names"), json_string(name));
    field_keys_add_alias(keys_of_children(index, parent), name, entry);
}

json_t *entry_add(json_t *parent, int32_t id, const char *name)
{
    json_t *entry = json_pack("{s:i, s:[s]}", "field-id", id, "names", name);

    if (!entry_fields(parent))
        json_object_set_new(parent, "fields", json_array());
    json_array_append_new(entry_fields(parent), entry);
    return entry;
}

json_t *entry_by_name(struct field_index *index, const json_t *parent, const char *name)
{
    return field_keys_by_name(keys_of_children(index, parent), name);
}

json_t *entry_by_id(struct field_index *index, const json_t *parent, int32_t id)
{
    return field_keys_by_id(keys_of_children(index, parent), id);
}

int32_t known_spare_id(struct iceberg_known *known)
{
    while (id_set_has(known->live_ids, known->next_spare_id))
        known->next_spare_id++;
    return known->next_spare_id++;
}
