#include "lib/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/text.h"

BASE_ERROR_KINDS(ERROR_KIND_DEFINE)

void error_format(struct error *err, const struct error_kind *kind, const char *format, ...)
{
    /* The arguments may point into the message being replaced. */
    char message[sizeof(err->message)] = "";
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    utf8_repair(message);
    err->kind = kind;
    memcpy(err->message, message, sizeof(message));
}

void error_prefix(struct error *err, const char *format, ...)
{
    char context[sizeof(err->message) / 2];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
    error_format(err, err->kind, "%s: %s", context, err->message);
}
