#include "proto/errors.h"

PROTO_ERROR_KINDS(ERROR_KIND_DEFINE)
