/* The credentials that a store signs with, shared by its threads and renewed before they expire. */
#pragma once

#include "lib/store/credential_chain.h"
#include "lib/store/s3_request.h"

struct keyring;

/* Takes over `credentials`, and never looks for others. */
struct keyring *keyring_new_fixed(struct credentials credentials);
/* Draws on the credential chain. The options' texts must outlive the keyring. */
struct keyring *keyring_new(const struct chain_options *options);
void keyring_free(struct keyring *keyring);

/* These two never wait for a refresh. keyring_copy() is false if no usable credentials are held. */
enum s3_freshness keyring_freshness(struct keyring *keyring);
bool keyring_copy(struct keyring *keyring, struct credentials *ret_credentials);

/* As s3_credentials_refresh(), within `deadline_ms` of the steady clock. */
int keyring_refresh(struct keyring *keyring, int64_t deadline_ms, struct error *err);

/* The store refused these credentials: makes a refresh due soon. True if one is due now, or has
 * already replaced them. */
bool keyring_doubt(struct keyring *keyring, const struct credentials *refused);
