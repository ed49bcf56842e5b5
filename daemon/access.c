#include "daemon/access.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "daemon/catalog/catalog.h"
#include "daemon/catalog/name.h"
#include "daemon/catalog/staging.h"
#include "daemon/storage/storage.h"
#include "daemon/vending.h"
#include "lib/location.h"

static const char *const verb_names[] = {
    [VERB_READ] = "read", [VERB_WRITE] = "write", [VERB_ADMIN] = "admin"};

static bool is_loopback_authority(const char *authority)
{
    size_t length = authority[0] == '[' ? strcspn(authority, "]") : strcspn(authority, ":");
    CLEANUP(freep) char *host = xmemdup(authority, length);
    struct in_addr address;

    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1") == 0;
}

int access_anonymous(const char *host, const char *origin, const struct principal **ret_principal,
                     struct error *err)
{
    static struct grant everything = {VERB_ADMIN, GRANT_EVERYTHING, NULL};
    static const struct principal anonymous = {
        .name = "anonymous", .grants = &everything, .grant_count = 1};
    const char *origin_host = origin ? text_after(origin, "http://") : NULL;

    if (origin && !origin_host)
        origin_host = text_after(origin, "https://");

    /* A web page can reach loopback under its own name (DNS rebinding), or from its own origin. */
    if (host && !is_loopback_authority(host))
        return error_set(err, ERR_PERMISSION_DENIED,
                         "with no [principal] configured, Host must be localhost or a loopback "
                         "address, not '%.200s'",
                         host);
    if (origin && !(origin_host && host && strcasecmp(origin_host, host) == 0))
        return error_set(err, ERR_PERMISSION_DENIED,
                         "with no [principal] configured, requests from the web page at '%.200s' "
                         "are refused",
                         origin);
    *ret_principal = &anonymous;
    return 0;
}

const struct principal *access_by_name(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->principal_count; i++)
        if (strcmp(config->principals[i].name, name) == 0)
            return &config->principals[i];
    return NULL;
}

static bool is_digest_of(const struct digest *given, const char *secret)
{
    if (!secret)
        return false;
    struct digest known = digest_of(secret, strlen(secret));
    return digest_equal(given, &known);
}

const struct principal *access_by_secret(const struct config *config, const char *secret)
{
    /* Digests compare in a time that tells nothing of the secret or its length. */
    struct digest given = digest_of(secret, strlen(secret));

    for (size_t i = 0; i < config->principal_count; i++) {
        const struct principal *principal = &config->principals[i];
        if (is_digest_of(&given, principal->secret) ||
            is_digest_of(&given, principal->previous_secret))
            return principal;
    }
    return NULL;
}

/* `name` or `location` is NULL where the object has none. */
static bool is_granted(const struct principal *principal, enum verb verb, const char *name,
                       const char *location)
{
    for (size_t i = 0; i < principal->grant_count; i++) {
        const struct grant *grant = &principal->grants[i];
        if (grant->verb < verb)
            continue;
        if (grant->scope == GRANT_EVERYTHING ||
            (grant->scope == GRANT_NAMES && name && table_pattern_matches(grant->target, name)) ||
            (grant->scope == GRANT_LOCATION && location &&
             location_contains(grant->target, location)))
            return true;
    }
    return false;
}

static int deny(const struct principal *principal, enum verb verb, const char *object,
                struct error *err)
{
    return error_set(err, ERR_PERMISSION_DENIED, "principal %s has no %s grant on %s",
                     principal->name, verb_names[verb], object);
}

/* The owner may have given or taken any name, so ours neither admit a write nor refuse it for good:
 * it may be the retry of a commit that landed. With no `location`, any storage may have the name.
 */
static int check_names(const struct storages *storages, enum verb verb, const char *location,
                       struct error *err)
{
    for (size_t i = 0; verb == VERB_WRITE && i < storages->count; i++) {
        const struct storage *storage = &storages->items[i];

        if (location && !location_contains(storage->config->url, location))
            continue;
        struct owner_status status = owner_status(storage->owner);

        if (status.has_rival && status.ownership != OWNERSHIP_TAKING_OVER)
            return error_set(err, ERR_NOT_OWNER,
                             "another daemon owns storage %s, and the names of its tables; to move "
                             "it here, run: deltactl takeover %s",
                             storage->config->name, storage->config->name);
        /* So may a mirror that could not be read yet. */
        if (storages_check_names(storages, storage->config->url, err) < 0)
            return -1;
    }
    return storages_check_names(storages, location, err);
}

int authorize(const struct services *services, const struct principal *principal, enum verb verb,
              const char *location, struct error *err)
{
    struct storage *storage = NULL;

    if (storages_find(services->storages, location, &storage, err) == 0 &&
        storage_is_private(storage, location)) {
        if (verb != VERB_READ)
            return error_set(err, ERR_PERMISSION_DENIED, "%s is deltad's own", location);
        verb = VERB_ADMIN;
    }
    if (principal->terms &&
        key_terms_check(principal->terms, services->catalog, verb, location, err) < 0)
        return -1;
    const struct table *table = catalog_containing(services->catalog, location);
    if (is_granted(principal, verb, NULL, location))
        return 0;
    if (check_names(services->storages, verb, location, err) < 0)
        return -1;
    const struct table *staged = table ? NULL : staging_containing(services->catalog, location);
    if (staged && verb != VERB_ADMIN && staging_authorize(principal, staged, err) == 0)
        return 0;
    if (!table || !is_granted(principal, verb, table->name, location))
        return deny(principal, verb, location, err);
    return 0;
}

int authorize_name(const struct principal *principal, enum verb verb, const char *name,
                   struct error *err)
{
    if (!is_granted(principal, verb, name, NULL))
        return deny(principal, verb, name ? name : "*", err);
    return 0;
}

bool may_access_table(const struct principal *principal, enum verb verb, const struct table *table)
{
    return is_granted(principal, verb, table->name, table->location);
}

int authorize_table(const struct services *services, const struct principal *principal,
                    enum verb verb, const char *name, const struct table **ret_table,
                    struct error *err)
{
    const struct table *table = catalog_find(services->catalog, name);

    if (table ? !may_access_table(principal, verb, table)
              : !is_granted(principal, VERB_READ, name, NULL))
        return deny(principal, verb, name, err);
    if ((table ? storages_check_names(services->storages, table->location, err)
               : check_names(services->storages, verb, NULL, err)) < 0)
        return -1;
    if (!table)
        return error_set(err, ERR_TABLE_NOT_FOUND, "table %s does not exist", name);
    *ret_table = table;
    return 0;
}
