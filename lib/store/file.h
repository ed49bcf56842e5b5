/* The `file://` driver. Objects are written under a hidden temporary name, synced, and linked or
 * renamed into place, so `if_absent` also excludes engines that write the folder directly. */
#pragma once

#include "lib/store/store.h"

/* `root` is a `file://` location. It does no I/O; folders are made as objects need them. */
struct store *file_store_new(const char *root);
