/* The store under test, as the Python tests describe it. */
#pragma once

#include "lib/store/store.h"

/* Opens the store that STORE_URL names, with the options in STORE_ENDPOINT, STORE_REGION,
 * STORE_ADDRESSING, STORE_CA_FILE, STORE_KEY_ID, STORE_SECRET and STORE_TIMEOUT_MS. */
int store_from_environment(struct store **ret_store, struct error *err);
