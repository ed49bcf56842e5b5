/* The Delta Sharing protocol, in which a share is a catalog. See docs/sharing.md. */
#pragma once

#include "daemon/fronts/api/call.h"

extern const struct api sharing_api;

/* lists.c */
call_handler sharing_list_shares, sharing_get_share, sharing_list_schemas, sharing_list_tables;
/* tables.c */
call_handler sharing_get_version, sharing_get_metadata, sharing_post_query, sharing_get_changes;
