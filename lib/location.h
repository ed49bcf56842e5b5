/* A location names an object or a folder in one spelling: `s3://bucket/a/b` or `file:///a/b`. It is
 * not percent-encoded, and has no trailing slash and no empty, `.` or `..` segment, so equal
 * strings are the same place and containment is a matter of whole segments. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

#define LOCATION_BYTES_MAX 2048

/* Canonicalises `s3://`, `s3a://`, `s3n://`, `file://`, `file:/` or an absolute path, dropping
 * trailing slashes. It decodes nothing. The caller frees *ret_location. */
int location_parse(const char *text, char **ret_location, struct error *err);

/* What follows `folder/` in `location`: "" if they are equal, NULL if it is not inside. */
const char *location_relative(const char *folder, const char *location);

static inline bool location_contains(const char *folder, const char *location)
{
    return location_relative(folder, location) != NULL;
}

static inline bool location_overlaps(const char *a, const char *b)
{
    return location_contains(a, b) || location_contains(b, a);
}

/* The last segment of a `/`-separated path. */
const char *path_base_name(const char *path);
/* Whether a `/`-separated path has a segment equal to `segment`. */
bool path_has_segment(const char *path, const char *segment);

/* Whether it is like `s3://key:secret@bucket`, and so must not be quoted. */
bool url_has_credentials(const char *text);
