#include "daemon/maintenance/worker/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/errors.h"
#include "daemon/maintenance/worker/wire.h"

/* How the entries start that the credential chain, proxies, TLS, the loader, the log and the
 * sanitizers read. */
static const char *const inherited[] = {
    "AWS_",           "HOME=",         "http_proxy=",   "https_proxy=",    "all_proxy=",
    "no_proxy=",      "SSL_CERT_",     "CURL_CA_",      "OPENSSL_",        "LD_LIBRARY_PATH=",
    "UBSAN_OPTIONS=", "ASAN_OPTIONS=", "LSAN_OPTIONS=", "JOURNAL_STREAM=",
};

/* What the service manager says to the daemon alone. */
static const char *const withheld[] = {"NOTIFY_SOCKET=", "WATCHDOG_", "CREDENTIALS_DIRECTORY="};

static bool is_among(const char *entry, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncasecmp(entry, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

/* Returns an errno value. */
static int spawn(int socket, bool runs_programs, pid_t *ret_pid)
{
    char *const arguments[] = {"deltad", WORKER_FLAG, NULL};
    CLEANUP(text_list_done) struct text_list environment = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    for (char **entry = environ; *entry; entry++)
        if (runs_programs ? !is_among(*entry, withheld, ARRAY_LEN(withheld))
                          : is_among(*entry, inherited, ARRAY_LEN(inherited)))
            text_list_add(&environment, xstrdup(*entry));
    text_list_add(&environment, NULL);

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, runs_programs ? POSIX_SPAWN_SETPGROUP : 0);
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET_FD);
    if (code == 0)
        code = posix_spawn_file_actions_addclosefrom_np(&actions, WORKER_SOCKET_FD + 1);
    if (code == 0)
        code = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* This is the running program even after an upgrade has replaced its file. */
    if (code == 0)
        code = posix_spawn(ret_pid, "/proc/self/exe", &actions, &attributes, arguments,
                           environment.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

int process_spawn(int64_t silence_ms_max, bool runs_programs, struct worker_process *ret_process,
                  struct error *err)
{
    const struct timeval timeout = {silence_ms_max / 1000, silence_ms_max % 1000 * 1000};
    int ends[2];
    pid_t pid = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, ERR_UNAVAILABLE, "making a worker's socket: %s", strerror(errno));
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    int code = spawn(ends[1], runs_programs, &pid);
    close(ends[1]);
    if (code != 0) {
        close(ends[0]);
        return error_set(err, ERR_UNAVAILABLE, "starting a worker: %s", strerror(code));
    }
    *ret_process = (struct worker_process){pid, ends[0]};
    return 0;
}

int process_reap(const struct worker_process *process)
{
    int status = 0;

    close(process->socket);
    TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
    return status;
}

void process_explain(int status, size_t memory_bytes, struct error *err)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    if (WIFEXITED(status) && WEXITSTATUS(status) == WORKER_EXIT_OUT_OF_MEMORY)
        error_format(err, ERR_OUT_OF_MEMORY,
                     "the job needs more than the %zu MiB that a worker may use: raise "
                     "worker_memory in [maintenance]",
                     memory_bytes / MIB);
    else if (number == SIGKILL || number == SIGTERM)
        error_format(err, ERR_WORKER_LOST,
                     "the worker was ended by SIG%s, from an operator or from a kernel short of "
                     "memory",
                     sigabbrev_np(number));
    else if (number != 0)
        error_format(err, ERR_WORKER_CRASHED, "the worker crashed with signal %d (%s)", number,
                     strsignal(number));
    else
        error_format(err, ERR_WORKER_CRASHED,
                     "the worker exited with status %d; deltad's log may say why",
                     WEXITSTATUS(status));
}
