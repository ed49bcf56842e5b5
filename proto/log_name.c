#include "proto/log_name.h"

#include <inttypes.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define DIGITS "0123456789"
#define VERSION_DIGITS 20
#define PART_DIGITS 10
#define UUID_LENGTH 36

/* Reads exactly `count` digits and returns what follows, or NULL. `text` may be NULL. */
static const char *take_number(const char *text, size_t count, int64_t *ret_value)
{
    int64_t value = 0;

    if (!text || count == 0 || strspn(text, DIGITS) != count)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text[i] - '0', &value))
            return NULL;
    if (value == INT64_MAX)
        return NULL;
    *ret_value = value;
    return text + count;
}

static struct log_name parse_checkpoint(int64_t version, const char *rest)
{
    int64_t part = 0;
    int64_t parts = 0;

    if (text_equal(rest, "parquet"))
        return (struct log_name){.kind = LOG_FILE_CHECKPOINT, .version = version};
    if (strspn(rest, DIGITS "abcdefABCDEF-") == UUID_LENGTH &&
        (text_equal(rest + UUID_LENGTH, ".json") || text_equal(rest + UUID_LENGTH, ".parquet")))
        return (struct log_name){.kind = LOG_FILE_CHECKPOINT_UUID, .version = version};

    rest = take_number(rest, PART_DIGITS, &part);
    rest = take_number(rest ? text_after(rest, ".") : NULL, PART_DIGITS, &parts);
    if (!text_equal(rest, ".parquet") || part < 1 || part > parts || parts > UINT32_MAX)
        return (struct log_name){0};
    return (struct log_name){.kind = LOG_FILE_CHECKPOINT_PART,
                             .version = version,
                             .part = (uint32_t)part,
                             .parts = (uint32_t)parts};
}

struct log_name log_name_parse(const char *name)
{
    int64_t version = 0;
    int64_t last = 0;
    const char *rest = take_number(name, VERSION_DIGITS, &version);

    if (!rest)
        return (struct log_name){0};
    if (text_equal(rest, ".json"))
        return (struct log_name){.kind = LOG_FILE_COMMIT, .version = version};
    if (text_equal(rest, ".crc"))
        return (struct log_name){.kind = LOG_FILE_CHECKSUM, .version = version};
    const char *checkpoint = text_after(rest, ".checkpoint.");
    if (checkpoint)
        return parse_checkpoint(version, checkpoint);

    rest = take_number(text_after(rest, "."), VERSION_DIGITS, &last);
    if (!text_equal(rest, ".compacted.json") || last < version)
        return (struct log_name){0};
    return (struct log_name){.kind = LOG_FILE_COMPACTION, .version = version, .last_version = last};
}

char *log_commit_url(const char *table, int64_t version)
{
    return xasprintf("%s/" LOG_FOLDER "/%020" PRId64 ".json", table, version);
}

bool log_commit_url_parse(const char *url, char **ret_table, int64_t *ret_version,
                          bool *ret_canonical)
{
    const size_t folder_length = strlen("/" LOG_FOLDER);
    const char *slash = strrchr(url, '/');
    int64_t version = 0;

    if (!slash || (size_t)(slash - url) <= folder_length ||
        !text_after(slash - folder_length, "/" LOG_FOLDER))
        return false;
    size_t digits = strspn(slash + 1, DIGITS);
    if (!text_equal(take_number(slash + 1, digits, &version), ".json"))
        return false;
    *ret_table = xmemdup(url, (size_t)(slash - url) - folder_length);
    *ret_version = version;
    *ret_canonical = digits == VERSION_DIGITS;
    return true;
}
