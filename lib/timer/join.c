// Joining the recording, as a program starts and after each fork.
#include "timer/greeting.h"
#include "timer/protocol.h"
#include "timer/timer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capture capture;

static struct invitation recorder;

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
    if (!read_invitation(text, &recorder))
        return false;
    capture.period_ns = recorder.request;
    capture.stack_bytes = (size_t)recorder.stack_bytes;
    return true;
}

static bool open_mailbox(void)
{
    owner = getpid();
    identity = timer_now_ns() << 16 ^ (uint64_t)owner;
    capture.mailbox = hand_over_mailbox(&recorder, identity);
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
