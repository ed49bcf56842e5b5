/* TLS on libmicrohttpd's connections. Each holds the identity that was current when it began, so a
 * new certificate disturbs none of them. */
#include <ctype.h>
#include <errno.h>
#include <gnutls/gnutls.h>
#include <string.h>

#include "daemon/http/internal.h"
#include "lib/clock.h"

struct tls_identity {
    gnutls_certificate_credentials_t credentials;
    size_t references;
};

struct tls_link {
    LIST_ENTRY(tls_link) entry; /* in the server's list until the handshake is over */
    struct http_server *server;
    struct MHD_Connection *connection;
    struct tls_identity *identity;
    uv_poll_t poll;
    int socket;
    int64_t began_ms;
    bool heard, established, suspended;
};

static const char *explain_load_failure(int code)
{
    switch (code) {
    case GNUTLS_E_CERTIFICATE_KEY_MISMATCH:
        return "the key does not match the first certificate";
    case GNUTLS_E_FILE_ERROR:
        return "one of them is missing or cannot be read";
    case GNUTLS_E_DECRYPTION_FAILED:
        return "the key has a passphrase";
    case GNUTLS_E_NO_CERTIFICATE_FOUND:
        return "tls_cert holds no PEM certificate";
    case GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE:
        return "tls_key holds no PEM private key";
    case GNUTLS_E_BASE64_DECODING_ERROR:
        return "one of them is not PEM";
    default:
        return gnutls_strerror(code);
    }
}

int tls_identity_load(const char *cert_path, const char *key_path,
                      struct tls_identity **ret_identity, struct error *err)
{
    CLEANUP(tls_identity_releasep) struct tls_identity *identity = xcalloc(1, sizeof(*identity));

    identity->references = 1;
    if (gnutls_certificate_allocate_credentials(&identity->credentials) < 0)
        abort(); /* out of memory */
    int code = gnutls_certificate_set_x509_key_file(identity->credentials, cert_path, key_path,
                                                    GNUTLS_X509_FMT_PEM);
    if (code < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot use tls_cert %s with tls_key %s: %s",
                         cert_path, key_path, explain_load_failure(code));
    *ret_identity = TAKE(identity);
    return 0;
}

struct tls_identity *tls_identity_hold(struct tls_identity *identity)
{
    if (identity)
        identity->references++;
    return identity;
}

void tls_identity_release(struct tls_identity *identity)
{
    if (!identity || --identity->references > 0)
        return;
    gnutls_certificate_free_credentials(identity->credentials);
    free(identity);
}

static void resume(struct tls_link *link)
{
    if (!link->suspended)
        return;
    link->suspended = false;
    uv_poll_stop(&link->poll);
    MHD_resume_connection(link->connection);
    server_run_soon(link->server);
}

static void resume_when_ready(uv_poll_t *handle, int status UNUSED, int events UNUSED)
{
    resume(handle->data);
}

/* libmicrohttpd counts a socket as readable all through a handshake, and would spin on it. */
static void suspend_until_readable(struct tls_link *link)
{
    if (link->suspended)
        return;
    link->suspended = true;
    MHD_suspend_connection(link->connection);
    uv_poll_start(&link->poll, UV_READABLE, resume_when_ready);
}

static void refuse_plain_http(const struct tls_link *link)
{
    static const char reply[] =
        "HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
        "{\"error\":{\"code\":\"INVALID_ARGUMENT\","
        "\"message\":\"this port speaks only TLS; use https://\"}}\n";

    send(link->socket, reply, strlen(reply), MSG_NOSIGNAL);
    shutdown(link->socket, SHUT_WR);
    linger_start(link->server, link->socket);
}

static ssize_t pull(gnutls_transport_ptr_t context, void *data, size_t capacity)
{
    struct tls_link *link = context;
    ssize_t length = recv(link->socket, data, capacity, 0);

    if (length < 0 && errno == EAGAIN && !link->established) {
        suspend_until_readable(link);
        errno = EAGAIN;
    } else if (length > 0 && !link->heard) {
        link->heard = true;
        /* No TLS record starts with a letter, and every HTTP method does. */
        if (isupper(*(unsigned char *)data)) {
            refuse_plain_http(link);
            return 0;
        }
    }
    return length;
}

/* The socket never blocks, so GnuTLS may always go on to pull(). */
static int may_pull(gnutls_transport_ptr_t context UNUSED, unsigned wait_ms UNUSED)
{
    return 1;
}

/* The client's Finished is the last thing that a handshake waits for. */
static int note_finished(gnutls_session_t session, unsigned type UNUSED, unsigned when UNUSED,
                         unsigned incoming, const gnutls_datum_t *message UNUSED)
{
    struct tls_link *link = gnutls_transport_get_ptr(session);

    if (incoming && !link->established) {
        link->established = true;
        LIST_REMOVE(link, entry);
    }
    return 0;
}

struct tls_link *tls_link_open(struct http_server *server, struct MHD_Connection *connection)
{
    gnutls_session_t session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    struct tls_link *link = xmalloc(sizeof(*link));
    gnutls_transport_ptr_t receiver, sender;

    *link = (struct tls_link){
        .server = server,
        .connection = connection,
        .identity = tls_identity_hold(server->identity),
        .socket = socket_of(connection),
        .began_ms = clock_steady_ms(),
    };
    if (uv_poll_init(server->loop, &link->poll, link->socket) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, link->identity->credentials) < 0)
        abort(); /* out of memory */
    link->poll.data = link;
    LIST_INSERT_HEAD(&server->handshaking, link, entry);

    gnutls_transport_get_ptr2(session, &receiver, &sender);
    gnutls_transport_set_ptr2(session, link, sender);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_pull_timeout_function(session, may_pull);
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_FINISHED, GNUTLS_HOOK_POST,
                                       note_finished);
    return link;
}

static void free_closed(uv_handle_t *handle)
{
    struct tls_link *link = handle->data;

    tls_identity_release(link->identity);
    free(link);
}

void tls_link_close(struct tls_link *link)
{
    if (!link->established)
        LIST_REMOVE(link, entry);
    uv_close((uv_handle_t *)&link->poll, free_closed);
}

void tls_expire_handshakes(struct http_server *server, int64_t before_ms)
{
    struct tls_link *link;

    LIST_FOREACH (link, &server->handshaking, entry) {
        if (link->began_ms < before_ms) {
            shutdown(link->socket, SHUT_RDWR);
            resume(link);
        }
    }
}
