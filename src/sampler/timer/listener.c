#include "sampler/timer/listener.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_SILENT = 64, MOST_PER_POLL = 4096 };

static int listen_on(const char *path, enum socket_name name)
{
    struct sockaddr_un address = timer_socket_address(path, name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 &&
        (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0))
        close_descriptor(&fd);
    return fd;
}

static bool begin(struct timer_listener *listener, struct error *err)
{
    listener->sockets[SOCKET_PATH] = listener->sockets[SOCKET_ABSTRACT] = -1;
    return getrandom(&listener->token, sizeof listener->token, 0) == sizeof listener->token ||
           fail_os(err, "cannot sample from inside the program: getrandom");
}

// The socket gets its mode before it has a name: the folder may be another user's.
bool timer_listener_open_at(struct timer_listener *listener, const char *path, struct error *err)
{
    if (!begin(listener, err))
        return false;
    mode_t old_mask = umask(0);
    listener->sockets[SOCKET_PATH] = listen_on(path, SOCKET_PATH);
    umask(old_mask);
    return listener->sockets[SOCKET_PATH] >= 0 || fail_os(err, "no socket at %s", path);
}

bool timer_listener_open(struct timer_listener *listener, struct error *err)
{
    if (!begin(listener, err))
        return false;
    // Without a folder, as on a read-only root, the abstract name has to do.
    const char *const places[] = {"/var/tmp", temporary_directory(), "/dev/shm", NULL};
    struct error ignored;
    if (scratch_folder_create(&listener->folder, places, 0711, &ignored)) {
        listener->path = xasprintf("%s/timer", listener->folder.path);
        listener->sockets[SOCKET_PATH] = listen_on(listener->path, SOCKET_PATH);
        chmod(listener->path, 0666); // for children that change their user
    } else {
        listener->path =
            xasprintf("/proc/jitsight-timer/%d.%ju", getpid(), (uintmax_t)monotonic_now_ns());
    }
    listener->sockets[SOCKET_ABSTRACT] = listen_on(listener->path, SOCKET_ABSTRACT);
    return listener->sockets[SOCKET_ABSTRACT] >= 0 || listener->sockets[SOCKET_PATH] >= 0 ||
           fail_os(err, "cannot sample from inside the program: no socket for %s", listener->path);
}

// Memory that can shrink, or that is made of huge pages, may fault when it is touched.
static struct mailbox map_mailbox(int fd)
{
    struct stat file;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) != 0 ||
        system.f_type != TMPFS_MAGIC || fstat(fd, &file) != 0 ||
        !mailbox_size_is_valid((uint64_t)file.st_size))
        return (struct mailbox){0};
    void *memory = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return (struct mailbox){memory == MAP_FAILED ? NULL : memory, (size_t)file.st_size};
}

// Returns what recvmsg does. `*ret_fd` is the descriptor that came along, if one did.
static ssize_t receive_greeting(int connection, struct timer_greeting *ret, int *ret_fd)
{
    union descriptor_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){ret, sizeof *ret},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size >= 0 && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(ret_fd, CMSG_DATA(&control.header), sizeof *ret_fd);
    return size;
}

// Closes the connection, unless it has said nothing yet. Returns whether it did.
static bool serve(const struct timer_listener *listener, int connection)
{
    struct timer_greeting greeting;
    AUTO_CLOSE int fd = -1;
    ssize_t size = receive_greeting(connection, &greeting, &fd);
    if (size < 0 && errno == EAGAIN)
        return false;
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(connection);
    if (size != sizeof greeting || greeting.token != listener->token || peer.pid <= 0)
        return true;
    struct timer_process process = {
        map_mailbox(fd), greeting.identity,
        .mappings = {(uint32_t)peer.pid, (uint32_t)greeting.pid, greeting.address}};
    if (process.mailbox.header)
        listener->on_join(listener->context, process);
    else
        warn_of(listener->warnings,
                "a process could not share memory with the timer, so its time is missing; "
                "raise `ulimit -f`, `ulimit -v` or `ulimit -n`");
    return true;
}

void timer_listener_poll(struct timer_listener *listener)
{
    size_t kept = 0;
    vec_each (connection, &listener->silent) {
        size_t newer = (size_t)(&vec_last(&listener->silent) - connection);
        if (serve(listener, *connection))
            continue;
        if (newer < MOST_SILENT)
            listener->silent.items[kept++] = *connection;
        else
            close(*connection);
    }
    listener->silent.count = kept;
    for (int name = 0; name < SOCKET_NAME_COUNT; name++) {
        for (int i = 0; i < MOST_PER_POLL && listener->sockets[name] >= 0; i++) {
            int connection = accept4(listener->sockets[name], NULL, NULL, SOCK_CLOEXEC);
            if (connection < 0)
                break;
            if (!serve(listener, connection))
                vec_push(&listener->silent, connection);
        }
    }
}

void timer_listener_close(struct timer_listener *listener)
{
    for (int name = 0; name < SOCKET_NAME_COUNT; name++)
        close_descriptor(&listener->sockets[name]);
    vec_each (connection, &listener->silent)
        close(*connection);
    vec_free(&listener->silent);
    scratch_folder_remove(&listener->folder);
    free(listener->path);
    listener->path = NULL;
}
