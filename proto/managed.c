#include "proto/managed.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/text.h"
#include "proto/feature.h"
#include "proto/properties.h"

static bool has_feature(const json_t *protocol)
{
    return protocol_of(protocol).features & FEATURE_CATALOG_MANAGED;
}

int managed_check_absent(const json_t *protocol, struct error *err)
{
    if (has_feature(protocol))
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the feature 'catalogManaged' is supported only in managed tables that "
                         "were created through deltad's Unity Catalog API");
    return 0;
}

int managed_check_new(const struct snapshot *table, const char *id, struct error *err)
{
    const struct snapshot_summary *summary = snapshot_summary(table);
    const char *given =
        json_get_text(json_object_get(summary->metadata, "configuration"), MANAGED_ID_PROPERTY);

    if (!has_feature(summary->protocol))
        return error_set(err, ERR_INVALID_COMMIT,
                         "version 0 of a managed table must have the feature 'catalogManaged'");
    if (given && !text_equal(given, id))
        return error_set(err, ERR_INVALID_COMMIT, MANAGED_ID_PROPERTY " must be '%s'", id);
    return managed_check_change(table, summary->protocol, summary->metadata, err);
}

int managed_check_change(const struct snapshot *base, const json_t *protocol,
                         const json_t *metadata, struct error *err)
{
    const struct snapshot_summary *before = snapshot_summary(base);
    const json_t *properties = json_object_get(metadata, "configuration");
    const char *id =
        json_get_text(json_object_get(before->metadata, "configuration"), MANAGED_ID_PROPERTY);

    if (!has_feature(before->protocol))
        return managed_check_absent(protocol, err);
    if (!has_feature(protocol))
        return error_set(err, ERR_INVALID_COMMIT,
                         "a managed table cannot drop the feature 'catalogManaged'");
    if (!(protocol_of(protocol).features & properties_features(properties) &
          FEATURE_IN_COMMIT_TIMESTAMP))
        return error_set(err, ERR_INVALID_COMMIT,
                         "a managed table must keep the feature 'inCommitTimestamp', with "
                         "delta.enableInCommitTimestamps set to true");
    if (id && !text_equal(json_get_text(properties, MANAGED_ID_PROPERTY), id))
        return error_set(err, ERR_INVALID_COMMIT, MANAGED_ID_PROPERTY " must stay '%.100s'", id);
    return 0;
}

int managed_check_commit(const struct snapshot *base, const struct outline *commit,
                         struct error *err)
{
    const struct snapshot_summary *before = snapshot_summary(base);

    if (!commit->is_stamped)
        return error_set(err, ERR_INVALID_COMMIT,
                         "a commit to a managed table must begin with a commitInfo action that "
                         "has an 'inCommitTimestamp'");
    if (commit->stamp_ms <= before->timestamp_ms)
        return error_set(err, ERR_INVALID_COMMIT,
                         "'inCommitTimestamp' is %" PRId64 ", but must be after %" PRId64
                         ", that of version %" PRId64,
                         commit->stamp_ms, before->timestamp_ms, before->version);
    if (!commit->has_transaction_id)
        return error_set(err, ERR_INVALID_COMMIT,
                         "a commit to a managed table needs a 'txnId' in its commitInfo");
    /* No later commit could be judged against a version that deltad cannot read. */
    if (commit->protocol && protocol_check_readable(commit->protocol, err) < 0)
        return -1;
    return managed_check_change(base, commit->protocol ? commit->protocol : before->protocol,
                                commit->metadata ? commit->metadata : before->metadata, err);
}

int managed_check_staged_name(const char *name, int64_t version, struct error *err)
{
    CLEANUP(freep) char *prefix = xasprintf("%020" PRId64 ".", version);
    const char *uuid = text_after(name, prefix);

    if (version < 1 || version == INT64_MAX)
        return error_set(err, ERR_INVALID_COMMIT,
                         "version %" PRId64 " cannot be staged; the first that can is 1", version);
    if (!uuid || !text_equal(text_after_uuid(uuid), ".json"))
        return error_set(err, ERR_INVALID_COMMIT,
                         "the staged file must be named %s<UUID>.json, not '%.100s'", prefix, name);
    return 0;
}
