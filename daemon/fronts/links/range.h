/* The `Range` header, as far as one range of bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct byte_range {
    bool is_partial; /* else it is the whole file */
    int64_t suffix;  /* so many bytes from the end; -1 if `first` and `end` say where */
    int64_t first;
    int64_t end; /* just after the last byte; it may lie beyond the file's */
};

/* NULL, several ranges and what cannot be parsed all give the whole file, as HTTP allows. */
struct byte_range byte_range_parse(const char *header);

/* Sets `first` and `end` for a file of `size` bytes. False if the range has none of them. */
bool byte_range_fit(struct byte_range *range, int64_t size);
