/* Short-lived keys for the S3 gateway, each for one location and one verb. None is stored: the
 * session token spells out the terms, and the secret key is an HMAC of it under the daemon's secret
 * and the grantor's. A key may do no more than its grantor may at the time of use. For the loop
 * thread. */
#pragma once

#include "daemon/services.h"

#define KEY_ID_BYTES 32

struct key_terms {
    enum verb verb; /* VERB_READ or VERB_WRITE */
    char *location;
    char *table_id; /* of a table or a staged one; "" for a path */
    int64_t expires_ms;
};

struct vended_key {
    char id[KEY_ID_BYTES];
    struct digest_text secret;
    char *session_token;
};

/* `secret` is the one that the grantor showed, NULL if anonymous: the key lasts no longer than it.
 * This authorizes nothing. vended_key_done() follows. */
struct vended_key vending_issue(const struct services *services, const char *grantor,
                                const char *secret, const struct key_terms *terms);
void vended_key_done(struct vended_key *key);

/* A secret that only this daemon can make, and only while the grantor keeps `grantor_secret`. */
struct digest vending_derive(const struct services *services, const char *purpose,
                             const char *terms, const char *grantor_secret);
/* The principal of that name, `anonymous` while there are no principals, or NULL. */
const struct principal *vending_find_grantor(const struct config *config, const char *name);

/* No principal can have such a name. */
bool vending_is_key_id(const char *key_id);

/* Whom a request claims to be. It is proved by a signature with one of the two secrets. */
struct key_holder {
    struct principal principal; /* the grantor's name and grants, within `terms` */
    struct key_terms terms;
    struct digest_text secret;
    struct digest_text previous_secret; /* "" unless the grantor has one */
};

/* Fails with ERR_PERMISSION_DENIED unless `session_token`, which may be NULL, belongs to `key_id`
 * and names a principal. It does not look at the time. */
int vending_recognise(const struct services *services, const char *key_id,
                      const char *session_token, struct key_holder **ret_holder, struct error *err);
void key_holder_free(struct key_holder *holder);
DEFINE_CLEANUP(struct key_holder *, key_holder_free)

/* Fails with ERR_PERMISSION_DENIED unless the terms cover `verb` on `location`. */
int key_terms_check(const struct key_terms *terms, const struct catalog *catalog, enum verb verb,
                    const char *location, struct error *err);
