#include "proto/predicate/number.h"

#define MAGNITUDE_MAX ((__int128)UINT64_C(10000000000000000000) * UINT64_C(10000000000000000000))
/* No text is long enough for its digits to make up for an exponent of this size. */
#define EXPONENT_MAX (INT64_C(1) << 48)

struct spelling {
    bool negative;
    struct span whole, fraction;
    int64_t exponent;
    bool plain;
};

static bool take(struct span *text, char wanted)
{
    if (text->length == 0 || *text->data != wanted)
        return false;
    *text = (struct span){text->data + 1, text->length - 1};
    return true;
}

/* True for a minus. */
static bool take_sign(struct span *text)
{
    return !take(text, '+') && take(text, '-');
}

static struct span take_digits(struct span *text)
{
    struct span digits = {text->data, 0};

    while (digits.length < text->length && (unsigned)(text->data[digits.length] - '0') <= 9)
        digits.length++;
    *text = (struct span){text->data + digits.length, text->length - digits.length};
    return digits;
}

static bool spelling_read(struct span text, struct spelling *spelling)
{
    spelling->negative = take_sign(&text);
    spelling->whole = take_digits(&text);
    spelling->plain = text.length == 0;
    if (take(&text, '.'))
        spelling->fraction = take_digits(&text);
    if (take(&text, 'e') || take(&text, 'E')) {
        bool negative = take_sign(&text);
        struct span digits = take_digits(&text);
        int64_t size = 0;

        if (digits.length == 0)
            return false;
        for (size_t i = 0; i < digits.length && size < EXPONENT_MAX; i++)
            size = size * 10 + (digits.data[i] - '0');
        spelling->exponent = negative ? -size : size;
    }
    return text.length == 0 && spelling->whole.length + spelling->fraction.length > 0;
}

static __int128 append_digit(__int128 magnitude, int digit)
{
    return magnitude >= MAGNITUDE_MAX / 10 ? MAGNITUDE_MAX : magnitude * 10 + digit;
}

bool scaled_parse(struct span text, int scale, struct scaled *ret_number)
{
    struct spelling spelling = {0};

    if (text.length == 0 || !spelling_read(text, &spelling))
        return false;

    struct scaled number = {.exact = true, .plain = spelling.plain};
    int64_t whole = (int64_t)spelling.whole.length;
    int64_t count = whole + (int64_t)spelling.fraction.length;
    int64_t kept = whole + spelling.exponent + scale;
    __int128 magnitude = 0;
    bool rounds_away = false;
    size_t since_first = 0;

    for (int64_t i = 0; i < count; i++) {
        int digit = (i < whole ? spelling.whole.data[i] : spelling.fraction.data[i - whole]) - '0';

        since_first += since_first > 0 || digit != 0;
        if (digit != 0)
            number.significant_digits = since_first;
        if (i < kept)
            magnitude = append_digit(magnitude, digit);
        else if (digit != 0)
            number.exact = false;
        rounds_away |= i == kept && digit >= 5;
    }
    for (; count < kept && magnitude != 0 && magnitude != MAGNITUDE_MAX; count++)
        magnitude = append_digit(magnitude, 0);

    number.floor = spelling.negative ? -magnitude - !number.exact : magnitude;
    number.nearest = spelling.negative ? -magnitude - rounds_away : magnitude + rounds_away;
    *ret_number = number;
    return true;
}
