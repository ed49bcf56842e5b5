/* These files are not read with inih: they nest settings by indentation, and inih's options for
 * that are global to the process. */
#include "lib/store/profile.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/text.h"

#define FILE_BYTES_MAX (4 * MIB)
#define READ_BYTES (4 * KIB)

const char *aws_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

int aws_read_file(const char *path, struct buf *out, struct error *err)
{
    FILE *file = fopen(path, "re");
    size_t got = 0;
    int result = 0;

    if (!file)
        return error_set(err,
                         errno == ENOENT || errno == ENOTDIR ? ERR_NOT_FOUND : ERR_STORE_REFUSED,
                         "cannot open %s: %m", path);
    do {
        got = fread(buf_reserve(out, READ_BYTES), 1, READ_BYTES, file);
        buf_commit(out, got);
    } while (got == READ_BYTES && out->length <= FILE_BYTES_MAX);
    if (ferror(file))
        result = error_set(err, ERR_STORE_REFUSED, "cannot read %s: %m", path);
    else if (out->length > FILE_BYTES_MAX)
        result = error_set(err, ERR_STORE_REFUSED, "%s is over %zu bytes", path, FILE_BYTES_MAX);
    fclose(file);
    return result;
}

/* `heading` follows the `[`. In the config file a profile is `[profile NAME]`, or `[default]`. */
static bool names_profile(char *heading, const char *name, bool is_config)
{
    heading[strcspn(heading, "]")] = '\0';
    heading = text_trim(heading);
    if (is_config && text_after(heading, "profile "))
        return strcmp(text_trim(heading + strlen("profile ")), name) == 0;
    return strcmp(heading, name) == 0 && (!is_config || strcmp(name, "default") == 0);
}

static void parse(struct profile *profile, char *text, bool is_config)
{
    size_t setting_indent = SIZE_MAX;
    bool inside = false;

    if (text_after(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (char *line; (line = strsep(&text, "\n"));) {
        size_t indent = strspn(line, " \t");

        line = text_trim(line);
        if (*line == '\0' || *line == '#' || *line == ';')
            continue;
        if (*line == '[') {
            inside = names_profile(line + 1, profile->name, is_config);
            profile->found |= inside;
            setting_indent = SIZE_MAX;
        } else if (inside && indent <= setting_indent) {
            char *key = strsep(&line, "=");
            setting_indent = indent;
            if (line)
                free(map_put(&profile->settings, text_trim(key), xstrdup(text_trim(line))));
        }
    }
}

static int load_file(struct profile *profile, bool is_config, struct error *err)
{
    const char *given = aws_variable(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    const char *path = given ? given : is_config ? "~/.aws/config" : "~/.aws/credentials";
    const char *home = aws_variable("HOME");
    CLEANUP(freep) char *expanded = NULL;
    CLEANUP(buf_done) struct buf text = {0};

    if (text_after(path, "~/")) {
        if (!home)
            return 0;
        expanded = xasprintf("%s%s", home, path + 1);
        path = expanded;
    }
    /* A confined service may not look into its home, which must not end the chain. */
    if (!given && access(path, F_OK) < 0)
        return 0;
    if (aws_read_file(path, &text, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    parse(profile, text.data, is_config);
    return 0;
}

int profile_load(struct profile *profile, struct error *err)
{
    const char *name = aws_variable("AWS_PROFILE");

    profile->name = name ? name : "default";
    return load_file(profile, true, err) < 0 ? -1 : load_file(profile, false, err);
}

const char *profile_get(const struct profile *profile, const char *key)
{
    const char *value = map_get(&profile->settings, key);

    return value && *value ? value : NULL;
}

void profile_done(struct profile *profile)
{
    size_t cursor = 0;

    for (char *value; (value = map_next(&profile->settings, &cursor));)
        free(value);
    map_done(&profile->settings);
}
