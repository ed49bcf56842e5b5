/* The standard places where AWS credentials are found. */
#pragma once

#include <stdint.h>

#include "lib/error.h"

struct credentials {
    char *access_key_id;
    char *secret_access_key;
    char *session_token; /* or NULL */
    int64_t expires_ms;  /* by the wall clock; INT64_MAX for never */
};

/* Copies the texts. An empty token is none. */
struct credentials credentials_make(const char *access_key_id, const char *secret_access_key,
                                    const char *session_token, int64_t expires_ms);
void credentials_done(struct credentials *credentials);

struct chain_options {
    const char *region;
    const char *ca_file; /* for an STS endpoint that is not AWS's own; or NULL */
};

/* Asks the first source that is configured: the environment, the profile, a web identity, the
 * container's endpoint, the instance metadata service. A source that fails ends the chain, so a
 * fault never changes who we act as. Blocks until `deadline_ms` of the steady clock, and fails with
 * ERR_STORE_UNAVAILABLE or ERR_STORE_REFUSED. */
int credential_chain_fetch(const struct chain_options *options, int64_t deadline_ms,
                           struct credentials *ret_credentials, struct error *err);

/* The domain of AWS's endpoints in `region`. */
const char *aws_domain(const char *region);
