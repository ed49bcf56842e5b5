/* The library is the judge, of sound data and of damaged. */
#include <snappy-c.h>

#include "lib/parquet/unsnappy.h"
#include "tests/unit/unit.h"

#define SAMPLES 300
#define DAMAGES 30

static size_t below(size_t limit)
{
    static uint64_t state = 1;

    state = state * UINT64_C(6364136223846793005) + 1;
    return (state >> 33) % limit;
}

/* Noise, and repeats from near and far. */
static char *sample(size_t length)
{
    char *data = xmalloc(length + 1);

    for (size_t at = 0; at < length;) {
        size_t distance = below(2) ? below(20) : below(at + 1);

        for (size_t left = 1 + below(below(8) ? 20 : 400); left > 0 && at < length; left--, at++)
            data[at] =
                (char)(distance > 0 && distance <= at ? data[at - distance] : (int)below(256));
    }
    return data;
}

/* Both buffers have their exact size, so that a sanitizer sees any step beyond. */
static bool agrees(const char *packed, size_t packed_length, size_t length)
{
    CLEANUP(freep) char *in = memcpy(xmalloc(MAX(packed_length, 1)), packed, packed_length);
    CLEANUP(freep) char *ours = xmalloc(MAX(length, 1));
    CLEANUP(freep) char *theirs = xmalloc(MAX(length, 1));
    size_t made = length;
    bool is_sound =
        snappy_uncompress(in, packed_length, theirs, &made) == SNAPPY_OK && made == length;

    ck_assert_int_eq(unsnappy(input_of(in, packed_length), ours, length), is_sound);
    ck_assert(!is_sound || memcmp(ours, theirs, length) == 0);
    return is_sound;
}

START_TEST(agrees_with_the_library)
{
    for (size_t i = 0; i < SAMPLES; i++) {
        size_t length = i % 50 == 49 ? 100000 : i, size = snappy_max_compressed_length(length);
        CLEANUP(freep) char *data = sample(length);
        CLEANUP(freep) char *packed = xmalloc(size);

        ck_assert_int_eq(snappy_compress(data, length, packed, &size), SNAPPY_OK);
        ck_assert(agrees(packed, size, length));
        ck_assert(!agrees(packed, size, length + 1));
        ck_assert(!agrees(packed, below(size), length));
        for (size_t j = 0; j < DAMAGES; j++) {
            char *byte = &packed[below(size)], kept = *byte;

            *byte = (char)below(256);
            agrees(packed, size, length);
            *byte = kept;
        }
    }
}
END_TEST

/* The library's compressor makes neither of these. */
START_TEST(reads_numbers_of_four_bytes)
{
    static const char packed[] = "\x07\xfc\x01\0\0\0ab\x13\x02\0\0\0";
    char out[7];

    ck_assert(unsnappy(input_of(packed, sizeof(packed) - 1), out, sizeof(out)));
    ck_assert_mem_eq(out, "abababa", sizeof(out));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, agrees_with_the_library);
    tcase_add_test(tests, reads_numbers_of_four_bytes);
}
