#include "doctor/diagnosis.h"

#include "base/buffer.h"
#include "event/clock.h"
#include "os/helper_library.h"
#include "preload/program.h"
#include "runtime/runtimes.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000, MOST_ANSWER_BYTES = 16384 };

static pid_t start_asking(const char *path, const char *const *question, int out)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t pid;
    int error = posix_spawn(&pid, path, &actions, NULL, (char *const *)question, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error ? 0 : pid;
}

static void read_answer(int fd, struct buffer *ret)
{
    uint64_t deadline_ns = monotonic_now_ns() + PATIENCE_MS * NS_PER_MS;
    while (ret->count < MOST_ANSWER_BYTES) {
        char bytes[1024];
        int left_ms = (int)(subtract_saturating(deadline_ns, monotonic_now_ns()) / NS_PER_MS);
        ssize_t size =
            poll(&(struct pollfd){fd, POLLIN}, 1, left_ms) > 0 ? read(fd, bytes, sizeof bytes) : 0;
        if (size <= 0)
            return;
        buffer_bytes(ret, bytes, (size_t)size);
    }
}

// The answer starts with a line end, so that its first line can be searched for like the others.
static void ask(const char *path, const char *const *question, struct buffer *ret)
{
    buffer_append(ret, "\n");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t pid = start_asking(path, question, ends[1]);
    close(ends[1]);
    if (pid) {
        read_answer(ends[0], ret);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    close(ends[0]);
}

// The last one, since a list of installed versions starts with the oldest.
static const char *find_version(const char *answer, const char *before, struct string_pool *strings)
{
    const char *version = NULL;
    for (const char *at = answer; (at = strstr(at, before));) {
        at += strlen(before);
        if (isdigit((unsigned char)*at))
            version = at;
    }
    return version ? pool_format(strings, "%.*s", (int)strspn(version, "0123456789."), version)
                   : NULL;
}

static struct verdict limited(struct need need)
{
    return (struct verdict){HEALTH_LIMITED, need.lack, need.command};
}

static struct verdict judge(const struct runtime *known, const struct runtime_check *found)
{
    const struct install_check *runtime = &known->check;
    char program[PATH_MAX];
    snprintf(program, sizeof program, "%s", found->path);
    enum program_kind kind = classify_program(program, own_loader());
    if (kind != PROGRAM_NATIVE && kind != PROGRAM_UNKNOWN && !known->open_heap_reader)
        return limited(
            (struct need){"no library can be loaded into it, so set its switches yourself"});
    if (!found->version)
        return limited((struct need){"it did not tell its version"});
    if (runtime->least_version && strverscmp(found->version, runtime->least_version) < 0)
        return limited(runtime->too_old);
    if (runtime->library && !helper_library_is_built(runtime->library))
        return limited(runtime->no_library);
    return (struct verdict){HEALTH_OK, "its code gets names"};
}

void diagnose_runtimes(struct diagnosis *diagnosis)
{
    for (runtime_list row = runtimes; *row; row++) {
        const struct install_check *runtime = &(*row)->check;
        if (!runtime->id)
            continue;
        struct runtime_check check = {runtime->id, (*row)->name,
                                      .verdict = {HEALTH_UNAVAILABLE, "not in PATH"}};
        char path[PATH_MAX];
        find_program(runtime->question[0], getenv("PATH"), path);
        if (strchr(path, '/')) {
            CLEANUP(buffer_free) struct buffer answer = {0};
            ask(path, runtime->question, &answer);
            check.path = pool_text(&diagnosis->strings, path);
            check.version =
                find_version(buffer_text(&answer), runtime->before_version, &diagnosis->strings);
            check.verdict = judge(*row, &check);
        }
        vec_push(&diagnosis->runtimes, check);
    }
}
