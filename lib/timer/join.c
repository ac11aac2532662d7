// Joining the recording, as a program starts and after each fork.
#include "timer/protocol.h"
#include "timer/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capture capture;

static struct {
    uint64_t token, mailbox_bytes;
    char socket[512];
    pid_t pid; // 0 if it is outside our pid namespace
} recorder;

static pid_t owner; // of the mailbox
static uint64_t identity;
static atomic_uint refused_in_a_row;
static THREAD_LOCAL struct {
    uint64_t time_ns;
    uint32_t pid, tid;
} last_fork;

static bool is_mailbox_read(void)
{
    return capture.mailbox.header && !capture.mailbox.header->is_closed;
}

bool is_sampling(void)
{
    return is_mailbox_read() && owner == getpid();
}

// A recorder that is killed cannot say so, and one that is merely stopped will be back.
static bool has_recorder_gone(void)
{
    enum { MOST_REFUSED = 10000 };
    return refused_in_a_row > MOST_REFUSED ||
           (recorder.pid && kill(recorder.pid, 0) != 0 && errno == ESRCH);
}

void handle_tick(const siginfo_t *info, const void *context)
{
    if (is_mailbox_read() && mailbox_is_piling_up(capture.mailbox) && has_recorder_gone())
        capture.mailbox.header->is_closed = true;
    if (!is_mailbox_read())
        capture_stop_timer_of(info);
    else if (!capture_sample(&capture, info, context))
        refused_in_a_row++;
    else if (refused_in_a_row)
        refused_in_a_row = 0;
}

struct timer_entry *claim_with_text(enum entry_kind kind, const char *text)
{
    size_t size = strlen(text) + 1;
    struct timer_entry *entry = mailbox_claim(capture.mailbox, kind, size);
    if (entry)
        memcpy(entry->tail, text, size);
    return entry;
}

void timer_note_program(const char *path, enum program_kind kind, bool is_reachable)
{
    enum entry_kind obstacle = is_reachable ? entry_for_program(kind) : ENTRY_UNREACHABLE_PROGRAM;
    struct timer_entry *entry =
        obstacle && is_mailbox_read() ? claim_with_text(obstacle, path) : NULL;
    if (entry)
        mailbox_publish(capture.mailbox, entry);
}

bool timer_is_running(void)
{
    return is_mailbox_read();
}

static bool read_settings(const char *text)
{
    uint64_t stack_bytes;
    uint64_t *const numbers[] = {&recorder.token, &capture.period_ns, &stack_bytes,
                                 &recorder.mailbox_bytes};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char *end;
        *numbers[i] = strtoull(text, &end, 10);
        if (*end != ':')
            return false;
        text = end + 1;
    }
    capture.stack_bytes = (size_t)stack_bytes;
    snprintf(recorder.socket, sizeof recorder.socket, "%s", text);
    return capture.period_ns && mailbox_size_is_valid(recorder.mailbox_bytes);
}

// It never waits: the kernel queues the connection, and the greeting too.
static int connect_to_recorder(void)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    for (int name = 0; name < SOCKET_NAME_COUNT; name++) {
        struct sockaddr_un address = timer_socket_address(recorder.socket, name);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0) {
            struct ucred peer = {0};
            getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
            recorder.pid = peer.pid;
            return fd;
        }
    }
    close(fd);
    return -1;
}

// Growing a file past the limit would raise SIGXFSZ.
static size_t allowed_mailbox_bytes(void)
{
    struct rlimit limit;
    bool is_limited =
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < recorder.mailbox_bytes;
    return is_limited ? (size_t)limit.rlim_cur : (size_t)recorder.mailbox_bytes;
}

// Sealed, so that the recorder cannot be made to touch memory that is gone.
static struct mailbox map_mailbox(int fd)
{
    size_t bytes = allowed_mailbox_bytes();
    if (!mailbox_size_is_valid(bytes) || ftruncate(fd, (off_t)bytes) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return (struct mailbox){0};
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return (struct mailbox){0};
    madvise(memory, bytes, MADV_DONTDUMP);
    return (struct mailbox){memory, bytes};
}

// Without a mailbox it still goes out, so that the recorder can say who is missing.
static bool send_greeting(int connection, struct mailbox box, int memory_fd)
{
    struct timer_greeting greeting = {recorder.token, identity, (uintptr_t)box.header,
                                      (uint64_t)owner};
    union descriptor_message control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                                                   .cmsg_level = SOL_SOCKET,
                                                   .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &memory_fd, sizeof memory_fd);
    struct msghdr message = {.msg_iov = &(struct iovec){&greeting, sizeof greeting},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = box.header ? sizeof control : 0};
    return sendmsg(connection, &message, MSG_NOSIGNAL) == sizeof greeting;
}

static bool open_mailbox(void)
{
    owner = getpid();
    identity = timer_now_ns() << 16 ^ (uint64_t)owner;
    int connection = connect_to_recorder();
    if (connection < 0)
        return false;
    int fd = memfd_create("jitsight-timer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct mailbox box = fd < 0 ? (struct mailbox){0} : map_mailbox(fd);
    if (send_greeting(connection, box, fd))
        capture.mailbox = box;
    else if (box.header)
        munmap(box.header, box.bytes);
    if (fd >= 0)
        close(fd);
    close(connection);
    return capture.mailbox.header != NULL;
}

// By the time that the child runs, its parent may be another program.
static void note_fork(void)
{
    last_fork.time_ns = timer_now_ns();
    last_fork.pid = (uint32_t)getpid();
    last_fork.tid = (uint32_t)syscall(SYS_gettid);
}

static void tell_of_fork(uint64_t parent_identity)
{
    struct timer_entry *entry = mailbox_claim(capture.mailbox, ENTRY_FORK, 0);
    entry->time_ns = last_fork.time_ns;
    entry->parent.identity = parent_identity;
    entry->parent.pid = last_fork.pid;
    entry->parent.tid = last_fork.tid;
    mailbox_publish(capture.mailbox, entry);
}

static void join_as_child(void)
{
    if (!is_mailbox_read())
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct mailbox inherited = capture.mailbox;
    uint64_t parent_identity = identity;
    capture.mailbox = (struct mailbox){0};
    munmap(inherited.header, inherited.bytes);
    adopt_signal_after_fork();
    if (open_mailbox()) {
        tell_of_fork(parent_identity);
        start_timing_thread();
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void join(void)
{
    const char *settings = user_setting(TIMER_VARIABLE);
    if (!settings || !read_settings(settings) || !prepare_threads() || !open_mailbox())
        return;
    mailbox_publish(capture.mailbox, mailbox_claim(capture.mailbox, ENTRY_EXEC, 0));
    tell_of_new_objects();
    pthread_atfork(note_fork, NULL, join_as_child);
    take_over_signal();
    start_timing_thread();
}

// The first call comes while the process still has one thread.
void timer_join(void)
{
    static atomic_bool has_tried;
    if (has_tried || !environ || atomic_exchange(&has_tried, true))
        return;
    int saved_errno = errno;
    join();
    errno = saved_errno;
}
