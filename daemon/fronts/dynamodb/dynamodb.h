/* The DynamoDB front: stands in for the lock table of S3DynamoDBLogStore and of delta-rs. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/services.h"

/* Takes a `POST /` whose body has not been read, checks its SigV4 signature, and replies. */
void dynamodb_handle(const struct services *services, struct http_exchange *exchange);
