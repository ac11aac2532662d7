#include "top/guard.h"

#include "base/file.h"
#include "os/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/prctl.h>

// Only past the second does the command have to wait.
enum { HELD_BYTES = 1 << 20, MOST_HELD_BYTES = 16 << 20, READ_BYTES = 1 << 16 };

enum message { SCREEN_UP, SCREEN_DOWN, DONE, HOLDS_MUCH };

struct guard_process {
    int channel, terminal, output; // the first and the last are -1 once they have ended
    struct termios modes;
    const char *reset;
    bool is_screen_up, has_asked;
    struct buffer held;
};

static void send_message(int channel, enum message message)
{
    channel_send(channel, &message, sizeof message);
}

static void read_output(struct guard_process *self, size_t most_bytes)
{
    for (size_t end = self->held.count + most_bytes; self->output >= 0 && self->held.count < end;) {
        vec_reserve(&self->held, READ_BYTES);
        ssize_t size = read(self->output, self->held.items + self->held.count, READ_BYTES);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size > 0)
            self->held.count += (size_t)size;
        else
            close_descriptor(&self->output);
    }
}

static void pass_on_output(struct guard_process *self)
{
    read_output(self, HELD_BYTES);
    if (!self->is_screen_up) {
        write_all(self->terminal, self->held.items, self->held.count);
        self->held.count = 0;
        self->has_asked = false;
    } else if (self->held.count >= HELD_BYTES && !self->has_asked) {
        send_message(self->channel, HOLDS_MUCH);
        self->has_asked = true;
    }
}

// A shell that has seen us die may be ahead, and have set modes of its own for its prompt.
static void restore_terminal(const struct guard_process *self)
{
    struct termios now;
    if (tcgetattr(self->terminal, &now) == 0 && now.c_cc[VSUSP] == _POSIX_VDISABLE)
        tcsetattr(self->terminal, TCSANOW, &self->modes);
    write_all(self->terminal, self->reset, strlen(self->reset));
}

static void take_message(struct guard_process *self)
{
    enum message message = SCREEN_DOWN;
    if (!channel_receive(self->channel, &message, sizeof message)) {
        close_descriptor(&self->channel);
        if (self->is_screen_up)
            restore_terminal(self);
    }
    self->is_screen_up = message == SCREEN_UP;
    if (!self->is_screen_up)
        pass_on_output(self);
    send_message(self->channel, DONE);
}

// In a session of its own, it gets neither the keyboard's signals nor those for the whole job.
static _Noreturn void run_guard(struct guard_process *self)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "terminal-guard");
    int *kept[] = {&self->channel, &self->terminal, &self->output};
    for (int fd = 0; fd < (int)COUNT_OF(kept); fd++)
        *kept[fd] = dup2(*kept[fd], fd);
    closefrom(COUNT_OF(kept));
    while (self->channel >= 0 || self->output >= 0) {
        struct pollfd polls[] = {{self->channel, POLLIN},
                                 {self->held.count < MOST_HELD_BYTES ? self->output : -1, POLLIN}};
        poll(polls, COUNT_OF(polls), -1);
        if (polls[0].revents)
            take_message(self);
        else
            pass_on_output(self);
    }
    _exit(0);
}

static bool open_command_terminal(struct guard *guard, struct guard_process *process)
{
    struct termios modes = process->modes;
    modes.c_oflag &= ~(tcflag_t)OPOST; // the real terminal does that
    struct winsize size = {0};
    ioctl(process->terminal, TIOCGWINSZ, &size);
    return openpty(&process->output, &guard->command_terminal, NULL, &modes, &size) == 0 &&
           fcntl(process->output, F_SETFL, O_NONBLOCK) == 0;
}

bool guard_start(struct guard *guard, int terminal, const char *reset, bool has_command,
                 struct error *err)
{
    *guard = (struct guard){.channel = -1, .command_terminal = -1};
    struct guard_process process = {.terminal = terminal, .output = -1, .reset = reset};
    bool ok = tcgetattr(terminal, &process.modes) == 0 &&
              (!has_command || open_command_terminal(guard, &process));
    pid_t pid = ok ? fork_with_channel(&guard->channel) : -1;
    if (pid == 0) {
        process.channel = guard->channel;
        run_guard(&process);
    }
    ok = pid > 0 || fail_os(err, "cannot set up the terminal");
    close_descriptor(&process.output);
    return ok;
}

void guard_tell(const struct guard *guard, bool is_screen_up)
{
    send_message(guard->channel, is_screen_up ? SCREEN_UP : SCREEN_DOWN);
    for (enum message answer = HOLDS_MUCH;
         answer != DONE && channel_receive(guard->channel, &answer, sizeof answer);)
        continue;
}
