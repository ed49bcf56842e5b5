/* Listening sockets that a service manager holds across restarts and hands over at each start. */
#pragma once

#include "daemon/config/config.h"

/* -1 where none was handed over. */
struct inherited_sockets {
    int api;
    int s3;
};

/* They go by the names `api` and `s3`, or without names in that order. Fails for one that is not a
 * listening TCP socket, or is beyond loopback while `config` has no principal. It changes the
 * environment, so no other thread may have started. */
int sockets_inherit(const struct config *config, struct inherited_sockets *ret_sockets,
                    struct error *err);

/* Where a TCP socket is bound. The caller frees the host. */
struct listen_address socket_address(int socket);
