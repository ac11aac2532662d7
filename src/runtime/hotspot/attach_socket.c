#include "runtime/hotspot/attach.h"

#include "base/file.h"
#include "base/text.h"
#include "os/folders.h"
#include "os/peer_socket.h"
#include "os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAUSE_MS = 10, OTHER_TOOL_MS = 300, START_MS = 3000, LISTEN_MS = 10000 };

struct jvm {
    uint32_t pid;
    struct proc_status status;
    int tmp; // its /tmp
};

static int connect_to(const struct jvm *jvm)
{
    AUTO_FREE char *name = xasprintf(".java_pid%" PRIu32, jvm->status.inner_pid);
    return connect_to_process(jvm->tmp, name, jvm->pid);
}

// Before the JVM has started up, and with -Xrs, SIGQUIT would end it.
static bool dispatches_quit(uint32_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && has_signal(status.caught_signals, SIGQUIT) &&
           has_thread_named(pid, "Signal Dispatch");
}

static bool mentions_disabling(const struct buffer *text)
{
    static const char flag[] = "+DisableAttachMechanism";
    return text->count && memmem(text->items, text->count, flag, strlen(flag));
}

struct counter_search {
    const struct jvm *jvm;
    struct buffer *text;
};

// Reads /tmp/hsperfdata_USER/PID, if it is the JVM's own.
static void read_counters(int tmp, const char *entry, void *context)
{
    enum { MAX_COUNTER_BYTES = 2 << 20 };
    const struct counter_search *search = context;
    if (!starts_with(entry, "hsperfdata_"))
        return;
    struct stat file;
    AUTO_FREE char *name = xasprintf("%" PRIu32, search->jvm->status.inner_pid);
    AUTO_CLOSE int folder = open_folder(tmp, entry);
    AUTO_CLOSE int fd = open_regular_at(folder, name, O_NOFOLLOW, NULL);
    if (fd < 0 || fstat(fd, &file) != 0 || file.st_uid != search->jvm->status.owner)
        return;
    search->text->count = 0;
    vec_reserve(search->text, MAX_COUNTER_BYTES);
    search->text->count = read_at(fd, search->text->items, MAX_COUNTER_BYTES, 0);
}

// Such a JVM would answer SIGQUIT by printing all its threads. Its file of counters also lists the
// flags that came from files.
static bool has_attach_disabled(const struct jvm *jvm)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for_each_entry(jvm->tmp, ".", read_counters, &(struct counter_search){jvm, &text});
    return mentions_disabling(&text) ||
           (proc_read(jvm->pid, "cmdline", &text) && mentions_disabling(&text)) ||
           (proc_read(jvm->pid, "environ", &text) && mentions_disabling(&text));
}

static int await_socket(const struct jvm *jvm, int patience_ms)
{
    int fd = -1;
    for (int ms = 0; ms < patience_ms && (fd = connect_to(jvm)) < 0; ms += PAUSE_MS)
        usleep(PAUSE_MS * 1000);
    return fd;
}

static int signal_to_listen(const struct jvm *jvm, struct error *err)
{
    if (kill((pid_t)jvm->pid, SIGQUIT) != 0) {
        error_set_os(err, "cannot ask it to listen");
        return -1;
    }
    error_set(err, ERR_OS, "it did not open its attach socket");
    return await_socket(jvm, LISTEN_MS);
}

enum request_file { REQUEST_ABSENT, REQUEST_VALID, REQUEST_FOREIGN };

static enum request_file find_request(const struct jvm *jvm, int folder, const char *name)
{
    struct stat file;
    if (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) != 0)
        return REQUEST_ABSENT;
    return S_ISREG(file.st_mode) && file.st_uid == jvm->status.owner ? REQUEST_VALID
                                                                     : REQUEST_FOREIGN;
}

// The JVM looks for a file of this name in its working folder, and only without one in /tmp. If
// the file is its own user's, it takes SIGQUIT as a request to listen; else it prints its threads.
static int ask_to_listen(const struct jvm *jvm, struct error *err)
{
    AUTO_FREE char *name = xasprintf(".attach_pid%" PRIu32, jvm->status.inner_pid);
    AUTO_FREE char *cwd_path = xasprintf("/proc/%" PRIu32 "/cwd", jvm->pid);
    AUTO_CLOSE int cwd = open(cwd_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    enum request_file in_cwd = find_request(jvm, cwd, name);
    enum request_file found = in_cwd ? in_cwd : find_request(jvm, jvm->tmp, name);
    if (found == REQUEST_VALID) { // It is stale, unless another tool is attaching right now.
        int fd = await_socket(jvm, OTHER_TOOL_MS);
        return fd >= 0 ? fd : signal_to_listen(jvm, err);
    }
    int folder = found == REQUEST_FOREIGN ? cwd : jvm->tmp;
    AUTO_CLOSE int request = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (request < 0 && found == REQUEST_FOREIGN) {
        error_set(err, ERR_OS, "%s/%s is another user's; remove it", in_cwd ? cwd_path : "/tmp",
                  name);
        return -1;
    }
    int fd = -1;
    if (request < 0 || fchown(request, jvm->status.owner, (gid_t)-1) != 0)
        error_set_os(err, "cannot create %s/%s", folder == cwd ? cwd_path : "/tmp", name);
    else
        fd = signal_to_listen(jvm, err);
    if (request >= 0)
        unlinkat(folder, name, 0);
    return fd;
}

static int open_channel(const struct jvm *jvm, struct error *err)
{
    for (int ms = 0; ms < START_MS; ms += PAUSE_MS) {
        struct proc_stat stat;
        if (!proc_read_stat(jvm->pid, jvm->pid, &stat) || strchr("TtZ", stat.state)) {
            error_set(err, ERR_ABSENT, "it is stopped, or has ended");
            return -1;
        }
        int fd = connect_to(jvm);
        if (fd >= 0)
            return fd;
        if (has_attach_disabled(jvm)) {
            error_set(err, ERR_UNSUPPORTED, "it runs with -XX:+DisableAttachMechanism");
            return -1;
        }
        if (dispatches_quit(jvm->pid))
            return ask_to_listen(jvm, err);
        usleep(PAUSE_MS * 1000);
    }
    error_set(
        err, ERR_UNSUPPORTED,
        "it has no attach socket and does not handle SIGQUIT, as while starting or with -Xrs");
    return -1;
}

// request = "1" "load" path "true" options, each ending in a NUL
// answer  = status "\n" ["return code: "] agent's result "\n"
static bool request_load(int fd, const char *agent_path, const char *options, struct error *err)
{
    CLEANUP(buffer_free) struct buffer request = {0};
    const char *const words[] = {"1", "load", agent_path, "true", options};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        buffer_string(&request, words[i]);
    if (send(fd, request.items, request.count, MSG_NOSIGNAL) != (ssize_t)request.count)
        return fail_os(err, "cannot write to its attach socket");
    char answer[1024] = "";
    if (TEMP_FAILURE_RETRY(recv(fd, answer, sizeof answer - 1, MSG_WAITALL)) <= 0)
        return fail(err, ERR_OS, "it did not answer");
    if (text_equal(answer, "0\nreturn code: 0\n") || text_equal(answer, "0\n0\n"))
        return true;
    for (char *newline = answer; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    return fail(err, ERR_OS, "it answered: %s", answer);
}

bool hotspot_load_agent(uint32_t pid, const char *agent_path, const char *options,
                        struct error *err)
{
    AUTO_CLOSE int tmp = proc_open_folder(pid, "/tmp");
    struct jvm jvm = {.pid = pid, .tmp = tmp};
    if (tmp < 0 || !proc_read_status(pid, &jvm.status))
        return fail_os(err, "cannot reach its /tmp");
    AUTO_CLOSE int fd = open_channel(&jvm, err);
    return fd >= 0 && request_load(fd, agent_path, options, err);
}
