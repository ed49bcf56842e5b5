/* Runs a target on each file named, without libFuzzer, and prints `accepted` or `refused`. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

static void replay(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    fprintf(stderr, "%s\n", path);
    REQUIRE(file >= 0 && fstat(file, &status) == 0);

    size_t size = (size_t)status.st_size;
    /* With no room to spare, so that AddressSanitizer sees a read past the end. */
    CLEANUP(freep) char *data = xmalloc(MAX(size, 1));

    REQUIRE(read(file, data, size) == status.st_size);
    close(file);
    puts(fuzz_one((struct span){data, size}) ? "accepted" : "refused");
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    return 0;
}
