#include "daemon/ctl/request.h"

#include <math.h>
#include <string.h>

#include "daemon/config/values.h"
#include "daemon/ctl/errors.h"

int read_flag(UNUSED const char *option, UNUSED const char *text, json_t **value,
              UNUSED struct error *err)
{
    *value = json_true();
    return 0;
}

int read_text(UNUSED const char *option, const char *text, json_t **value, UNUSED struct error *err)
{
    *value = json_string(text);
    return 0;
}

int read_version(const char *option, const char *text, json_t **value, struct error *err)
{
    int64_t number = 0;

    if (!text_to_int64(text, &number) || number < 0)
        return error_set(err, ERR_USAGE, "--%s takes a whole number from 0 up, not '%s'", option,
                         text);
    *value = json_integer(number);
    return 0;
}

int read_amount(const char *option, const char *text, json_t **value, struct error *err)
{
    char *end = NULL;
    double number = strtod(text, &end);

    if (text[strspn(text, "0123456789.")] != '\0' || *end != '\0' || !isfinite(number))
        return error_set(err, ERR_USAGE, "--%s takes a number from 0 up, not '%s'", option, text);
    *value = json_real(number);
    return 0;
}

int read_seconds(const char *option, const char *text, json_t **value, struct error *err)
{
    int64_t duration_ms = 0;

    if (value_period(text, &duration_ms, err) < 0)
        return error_set(err, ERR_USAGE,
                         "--%s takes a duration such as 90s, 30m, 12h or 7d, not '%s'", option,
                         text);
    *value = json_integer((duration_ms + MS_PER_SECOND - 1) / MS_PER_SECOND);
    return 0;
}

int read_size(const char *option, const char *text, json_t **value, struct error *err)
{
    size_t bytes = 0;

    if (value_size(text, &bytes, err) < 0 || bytes > INT64_MAX)
        return error_set(err, ERR_USAGE, "--%s takes a size such as 128MB or 1GiB, not '%s'",
                         option, text);
    *value = json_integer((json_int_t)bytes);
    return 0;
}

int read_texts(UNUSED const char *option, const char *text, json_t **value,
               UNUSED struct error *err)
{
    if (!*value)
        *value = json_array();
    json_array_append_new(*value, json_string(text));
    return 0;
}

int read_names(const char *option, const char *text, json_t **value, struct error *err)
{
    CLEANUP(freep) char *list = xstrdup(text);

    for (char *rest = list; rest;)
        read_texts(option, text_trim(strsep(&rest, ",")), value, err);
    return 0;
}

int read_pairs(const char *option, const char *text, json_t **value, struct error *err)
{
    size_t key_length = strcspn(text, "=");

    if (key_length == 0 || text[key_length] == '\0')
        return error_set(err, ERR_USAGE, "--%s takes KEY=VALUE, not '%s'", option, text);
    if (!*value)
        *value = json_object();
    json_object_setn_new(*value, text, key_length, json_string(text + key_length + 1));
    return 0;
}

int request_of_options(const struct invocation *invocation, const struct field *fields,
                       json_t **ret_request, struct error *err)
{
    json_auto_t *request = json_object();

    for (const struct field *field = fields; field->option; field++) {
        json_auto_t *value = NULL;
        size_t cursor = 0;

        for (const char *text; (text = option_next(invocation, field->option, &cursor));)
            if (field->read(field->option, text, &value, err) < 0)
                return -1;
        if (value)
            json_object_set(request, field->key, value);
    }
    *ret_request = TAKE(request);
    return 0;
}
