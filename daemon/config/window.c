#include "daemon/config/window.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/values.h"
#include "lib/clock.h"

#define WEEK_DAYS 7
#define EPOCH_WEEKDAY 3 /* a Thursday */

/* These move *at past what they read. */

static bool read_day(const char **at, int *ret_day)
{
    static const char *const days[WEEK_DAYS] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};

    for (int day = 0; day < WEEK_DAYS; day++) {
        if (strncasecmp(*at, days[day], strlen(days[day])) == 0) {
            *at += strlen(days[day]);
            *ret_day = day;
            return true;
        }
    }
    return false;
}

static bool read_mark(const char **at, char mark)
{
    if (**at != mark)
        return false;
    ++*at;
    return true;
}

static bool read_two_digits(const char **at, int64_t *ret_number)
{
    const char *digits = *at;

    if (!isdigit((unsigned char)digits[0]) || !isdigit((unsigned char)digits[1]))
        return false;
    *ret_number = (digits[0] - '0') * 10 + digits[1] - '0';
    *at += 2;
    return true;
}

static bool read_time(const char **at, int64_t *ret_ms)
{
    int64_t hours = 0;
    int64_t minutes = 0;

    if (!read_two_digits(at, &hours) || !read_mark(at, ':') || !read_two_digits(at, &minutes))
        return false;
    *ret_ms = (hours * 60 + minutes) * MS_PER_MINUTE;
    return minutes < 60 && *ret_ms <= MS_PER_DAY;
}

static bool add_item(struct window *window, const char *at)
{
    int first_day = 0;
    int last_day = WEEK_DAYS - 1;
    int64_t from_ms = 0;
    int64_t to_ms = MS_PER_DAY;

    if (*at == '\0')
        return false;
    if (read_day(&at, &first_day)) {
        last_day = first_day;
        if (read_mark(&at, '-') && !read_day(&at, &last_day))
            return false;
        at += strspn(at, " \t");
    }
    if (*at && (!read_time(&at, &from_ms) || !read_mark(&at, '-') || !read_time(&at, &to_ms)))
        return false;
    if (*at || from_ms == to_ms || from_ms == MS_PER_DAY)
        return false;

    int64_t length_ms = to_ms - from_ms + (to_ms < from_ms ? MS_PER_DAY : 0);
    window->spans = xreallocarray(window->spans, window->count + WEEK_DAYS, sizeof(*window->spans));
    for (int day = first_day;; day = (day + 1) % WEEK_DAYS) {
        window->spans[window->count++] =
            (struct window_span){day * MS_PER_DAY + from_ms, length_ms};
        if (day == last_day)
            return true;
    }
}

int window_parse(const char *text, struct window *window, struct error *err)
{
    CLEANUP(freep) char *list = xstrdup(text);

    window->text = xstrdup(text);
    for (char *rest = list; rest;) {
        const char *item = text_trim(strsep(&rest, ","));
        if (!add_item(window, item))
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "expected days, hours in UTC or both, such as Sat-Sun, 01:00-05:00 or "
                             "Mon-Fri 22:00-06:00, not '%.100s'",
                             item);
    }
    return 0;
}

void window_done(struct window *window)
{
    free(window->text);
    free(window->spans);
}

int64_t window_next_open(const struct window *window, int64_t epoch_ms)
{
    int64_t in_week_ms = (epoch_ms + EPOCH_WEEKDAY * MS_PER_DAY) % MS_PER_WEEK;
    int64_t wait_ms = window->count > 0 ? MS_PER_WEEK : 0;

    for (size_t i = 0; i < window->count; i++) {
        int64_t since_ms = (in_week_ms - window->spans[i].start_ms + MS_PER_WEEK) % MS_PER_WEEK;
        wait_ms = MIN(wait_ms, since_ms < window->spans[i].length_ms ? 0 : MS_PER_WEEK - since_ms);
    }
    return epoch_ms + wait_ms;
}
