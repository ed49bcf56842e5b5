#include "daemon/fronts/links/range.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/alloc.h"

#define UNIT "bytes="

/* -1 without a digit. A number that is too large becomes one that is still beyond any file. */
static int64_t take_number(const char **text)
{
    char *end = NULL;

    if (!isdigit((unsigned char)**text))
        return -1;
    int64_t number = strtoll(*text, &end, 10);
    *text = end;
    return MIN(number, INT64_MAX - 1);
}

struct byte_range byte_range_parse(const char *header)
{
    const struct byte_range whole = {.suffix = -1, .end = INT64_MAX};

    if (!header || strncasecmp(header, UNIT, strlen(UNIT)) != 0)
        return whole;
    header += strlen(UNIT);
    int64_t first = take_number(&header);
    if (*header++ != '-')
        return whole;
    int64_t last = take_number(&header);
    if (*header != '\0' || (last < 0 ? first < 0 : last < first))
        return whole;
    if (first < 0)
        return (struct byte_range){.is_partial = true, .suffix = last};
    return (struct byte_range){
        .is_partial = true, .suffix = -1, .first = first, .end = last < 0 ? INT64_MAX : last + 1};
}

bool byte_range_fit(struct byte_range *range, int64_t size)
{
    if (range->suffix >= 0) {
        range->first = MAX(size - range->suffix, 0);
        range->end = size;
    }
    range->end = MIN(range->end, size);
    return !range->is_partial || range->first < range->end;
}
