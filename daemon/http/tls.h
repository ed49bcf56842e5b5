/* The certificate chain and key that servers present. For the loop thread. */
#pragma once

#include "lib/error.h"

struct tls_identity;

/* Both files are PEM, with the server's own certificate first. Fails unless the key is that
 * certificate's. The caller releases *ret_identity. */
int tls_identity_load(const char *cert_path, const char *key_path,
                      struct tls_identity **ret_identity, struct error *err);
/* Takes another reference, and returns `identity`. Both accept NULL. */
struct tls_identity *tls_identity_hold(struct tls_identity *identity);
void tls_identity_release(struct tls_identity *identity);
DEFINE_CLEANUP(struct tls_identity *, tls_identity_release)
