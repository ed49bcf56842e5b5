#include "daemon/errors.h"

DAEMON_ERROR_KINDS(ERROR_KIND_DEFINE)
