#include "daemon/service/sockets.h"

#include <netdb.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "daemon/config/values.h"

struct listen_address socket_address(int socket)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof(address);
    char host[NI_MAXHOST] = "", service[NI_MAXSERV] = "";
    int64_t port = 0;

    if (getsockname(socket, (struct sockaddr *)&address, &length) == 0)
        getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), service,
                    sizeof(service), NI_NUMERICHOST | NI_NUMERICSERV);
    text_to_int64(service, &port);
    return (struct listen_address){xstrdup(host), (unsigned)port};
}

static int adopt(const struct config *config, int socket, const char *name,
                 struct inherited_sockets *sockets, struct error *err)
{
    int *slot = NULL;

    if (text_equal(name, "unknown")) /* what libsystemd calls one without a name */
        slot = sockets->api < 0 ? &sockets->api : &sockets->s3;
    else if (text_equal(name, "api"))
        slot = &sockets->api;
    else if (text_equal(name, "s3"))
        slot = &sockets->s3;
    if (!slot || *slot >= 0)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "deltad takes one socket with FileDescriptorName=api and one with s3; to "
                         "change an address, put an empty ListenStream= before the new one");
    if (sd_is_socket_inet(socket, AF_UNSPEC, SOCK_STREAM, true, 0) <= 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "it is not a listening TCP socket");

    struct listen_address address = socket_address(socket);
    int result = config_check_exposure(config, &address, err);
    free(address.host);
    *slot = socket;
    return result;
}

int sockets_inherit(const struct config *config, struct inherited_sockets *ret_sockets,
                    struct error *err)
{
    struct inherited_sockets sockets = {-1, -1};
    CLEANUP(text_list_done) struct text_list names = {0};
    int count = sd_listen_fds_with_names(true, &names.items);

    if (count < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "taking the sockets of $LISTEN_FDS: %s",
                         strerror(-count));
    names.count = (size_t)count;
    for (int i = 0; i < count; i++)
        if (adopt(config, SD_LISTEN_FDS_START + i, names.items[i], &sockets, err) < 0)
            return error_wrap(err, "the inherited socket '%s'", names.items[i]);
    *ret_sockets = sockets;
    return 0;
}
