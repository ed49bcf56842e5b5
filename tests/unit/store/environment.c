#include "tests/unit/store/environment.h"

#include "lib/store/file.h"
#include "lib/store/s3.h"
#include "lib/text.h"

int store_from_environment(struct store **ret_store, struct error *err)
{
    const char *url = getenv("STORE_URL");
    const char *addressing = getenv("STORE_ADDRESSING");
    const char *timeout = getenv("STORE_TIMEOUT_MS");
    struct s3_options options = {
        .endpoint = getenv("STORE_ENDPOINT"),
        .region = getenv("STORE_REGION"),
        .addressing = text_equal(addressing, "virtual") ? S3_ADDRESSING_VIRTUAL
                      : text_equal(addressing, "path")  ? S3_ADDRESSING_PATH
                                                        : S3_ADDRESSING_AUTO,
        .ca_file = getenv("STORE_CA_FILE"),
        .access_key_id = getenv("STORE_KEY_ID"),
        .secret_access_key = getenv("STORE_SECRET"),
    };

    if (!url || (timeout && !text_to_int64(timeout, &options.timeout_ms)))
        return error_set(err, ERR_INVALID_ARGUMENT, "STORE_URL or STORE_TIMEOUT_MS is wrong");
    if (text_after(url, "file://")) {
        *ret_store = file_store_new(url);
        return 0;
    }
    /* No test may fall through to AWS itself. */
    if (!options.endpoint)
        return error_set(err, ERR_INVALID_ARGUMENT, "STORE_ENDPOINT is not set");
    return s3_store_new(url, &options, ret_store, err);
}
