#include "daemon/config/sections.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/files.h"
#include "daemon/config/keys.h"
#include "daemon/config/values.h"
#include "lib/buf.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define NAME_CHARACTERS WORD_CHARACTERS "@"
#define SHOWN_KEY_BYTES_MAX 32

static int read_secret(const struct ini_entry *entry, char **ret_secret, struct error *err)
{
    const char *text = entry->value;

    if (isblank((unsigned char)text[0]) || isblank((unsigned char)text[strlen(text) - 1]))
        return error_set(err, ERR_INVALID_ARGUMENT, "it starts or ends with white space");
    *ret_secret = xstrdup(text);
    return 0;
}

static int read_token(const char *text, char **ret_token, struct error *err)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == ',')
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "expected ASCII characters without spaces or commas");
    *ret_token = xstrdup(text);
    return 0;
}

static int read_value(const struct ini_file *file, const struct ini_entry *entry,
                      enum value_type type, void *member, struct error *err)
{
    const char *text = entry->value;

    if (type == VALUE_SECRET && entry->maybe_cut)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "a ';' or '#' here could be a comment or part of the secret; put the "
                         "secret in quotes, or the comment on its own line");
    if ((type == VALUE_SECRET || type == VALUE_SECRET_FILE) && *(char **)member)
        return error_set(err, ERR_INVALID_ARGUMENT, "give the secret or its file, not both");
    if (*text == '\0' && type != VALUE_GRANTS)
        return error_set(err, ERR_INVALID_ARGUMENT, "it has no value");

    switch (type) {
    case VALUE_ADDRESSING:
        return value_addressing(text, member, err);
    case VALUE_BOOLEAN:
        return value_boolean(text, member, err);
    case VALUE_COMMAND:
        return value_command(text, member, err);
    case VALUE_COUNT:
        return value_count(text, member, err);
    case VALUE_DURATION:
        return value_duration(text, member, err);
    case VALUE_ENDPOINT:
        return value_endpoint(text, member, err);
    case VALUE_GRANTS:
        return value_grants(text, member, err);
    case VALUE_LISTEN_ADDRESS:
        return value_listen_address(text, member, err);
    case VALUE_LOCATION:
        return value_location(text, file->path, member, err);
    case VALUE_LOG_FORMAT:
        return value_log_format(text, member, err);
    case VALUE_NAMES:
        return value_names(text, member, err);
    case VALUE_OPTIMIZER:
        return value_optimizer(text, member, err);
    case VALUE_PATH:
        return value_path(text, file->path, member, err);
    case VALUE_PERCENT:
        return value_percent(text, member, err);
    case VALUE_PERIOD:
        return value_period(text, member, err);
    case VALUE_READABLE_FILE:
        return file_find_readable(text, file->path, member, err);
    case VALUE_SECRET:
        return read_secret(entry, member, err);
    case VALUE_SECRET_FILE:
        return file_read_secret(text, file->path, member, err);
    case VALUE_SIZE:
        return value_size(text, member, err);
    case VALUE_TABLE_PATTERNS:
        return value_table_patterns(text, member, err);
    case VALUE_TOKEN:
        return read_token(text, member, err);
    case VALUE_WINDOW:
        return window_parse(text, member, err);
    }
    abort();
}

/* What stands before an `=` may be a secret: one in base64 that an editor wrapped onto a line of
 * its own, or one whose key lacks the `=`. Only what looks like a key is shown. */
static bool looks_like_key(const struct ini_entry *entry)
{
    size_t length = strlen(entry->key);

    return length <= SHOWN_KEY_BYTES_MAX && strspn(entry->key, WORD_CHARACTERS) == length &&
           *entry->value != '\0' && *entry->value != '=';
}

static int refuse_unknown_key(const struct section_reader *reader, const struct section_kind *kind,
                              const struct ini_entry *entry, struct error *err)
{
    CLEANUP(buf_done) struct buf known = {0};

    for (const struct key *key = kind->keys; key->name; key++)
        buf_printf(&known, "%s%s", known.length > 0 ? ", " : "", key->name);
    if (!looks_like_key(entry))
        return refuse(reader, entry->line, err, "unknown key; [%s] takes %s", kind->name,
                      buf_text(&known));
    return refuse(reader, entry->line, err, "unknown key '%s'; [%s] takes %s", entry->key,
                  kind->name, buf_text(&known));
}

static void note_setting(const struct section_reader *reader, const struct section_kind *kind,
                         const char *key, const char *value)
{
    struct config *config = reader->config;
    const char *name = reader->section->name;

    config->settings = array_grow(config->settings, config->setting_count,
                                  &config->setting_capacity, sizeof(*config->settings));
    config->settings[config->setting_count++] = (struct setting){
        xasprintf("[%s%s%s] %s", kind->name, name ? " " : "", name ? name : "", key),
        digest_of(value, strlen(value))};
}

static int read_keys(const struct section_reader *reader, const struct section_kind *kind,
                     void *record, struct error *err)
{
    const struct ini_section *section = reader->section;

    for (size_t i = 0; i < section->count; i++) {
        const struct ini_entry *entry = &section->entries[i];
        const struct key *key = kind->keys;

        while (key->name && strcasecmp(key->name, entry->key) != 0)
            key++;
        if (!key->name)
            return refuse_unknown_key(reader, kind, entry, err);
        if (line_of(section, key->name) != entry->line)
            return refuse(reader, entry->line, err, "'%s' is already set on line %u", key->name,
                          line_of(section, key->name));
        void *member = (char *)record + key->offset;
        if (read_value(reader->file, entry, key->type, member, err) < 0)
            return refuse(reader, entry->line, err, "%s: %s", key->name, err->message);
        note_setting(reader, kind, key->name,
                     key->type == VALUE_SECRET_FILE ? *(char **)member : entry->value);
    }
    for (const struct key *key = kind->keys; key->name; key++)
        if (key->need == KEY_REQUIRED && line_of(section, key->name) == 0)
            return refuse(reader, section->line, err, "[%s%s%s] lacks '%s'", kind->name,
                          section->name ? " " : "", section->name ? section->name : "", key->name);
    return 0;
}

static int check_title(const struct section_reader *reader, const struct section_kind *kind,
                       struct error *err)
{
    const struct ini_section *section = reader->section;
    const char *name = section->name;

    if (!kind->add && name)
        return refuse(reader, section->line, err, "[%s] takes no name", kind->name);
    if (kind->add && (!name || *name == '.' || name[strspn(name, NAME_CHARACTERS)] != '\0'))
        return refuse(reader, section->line, err,
                      "expected [%s NAME], with a name of letters, digits, '_', '-', '.' or '@'",
                      kind->name);
    for (const struct ini_section *other = reader->file->sections; other < section; other++)
        if (strcasecmp(other->kind, kind->name) == 0 && text_equal(other->name, name))
            return refuse(reader, section->line, err, "[%s%s%s] is already on line %u", kind->name,
                          name ? " " : "", name ? name : "", other->line);
    return 0;
}

static int read_section(const struct section_reader *reader, struct error *err)
{
    const struct ini_section *section = reader->section;

    for (const struct section_kind *kind = section_kinds; kind->name; kind++) {
        if (strcasecmp(kind->name, section->kind) != 0)
            continue;
        if (check_title(reader, kind, err) < 0)
            return -1;
        void *record = kind->add ? kind->add(reader->config, section->name) : reader->config;
        if (read_keys(reader, kind, record, err) < 0)
            return -1;
        return kind->check ? kind->check(reader, record, err) : 0;
    }
    return refuse(reader, section->line, err,
                  "unknown section [%s]; there are [server], [storage NAME], [principal NAME], "
                  "[maintenance], [policy NAME], [spark] and [webhook]",
                  section->kind);
}

int sections_apply(const struct ini_file *file, struct config *config, struct error *err)
{
    for (size_t i = 0; i < file->count; i++)
        if (read_section(&(struct section_reader){file, &file->sections[i], config}, err) < 0)
            return -1;
    return 0;
}

unsigned sections_server_line(const struct ini_file *file, const char *key)
{
    for (size_t i = 0; i < file->count; i++)
        if (strcasecmp(file->sections[i].kind, "server") == 0)
            return line_of(&file->sections[i], key);
    return 0;
}
