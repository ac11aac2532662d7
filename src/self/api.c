// The functions of jitsight/sampler.h. They only hand the work to a thread of the library's own,
// and wait: the caller's stack may be small, its signals are not blocked, and it must come back
// even if memory runs out.
#define JITSIGHT_API __attribute__((visibility("default")))

#include "base/parallel.h"
#include "sampler/out_of_memory.h"
#include "sampler/zydis.h"
#include "self/recording.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#define NO_MEMORY "the profiler has run out of memory"

struct jitsight_sampler {
    struct jitsight_sampler_options options;
    pid_t pid;
    pthread_t thread;
    sem_t has_answered, should_stop;
    bool is_ok;
    struct error failure;
    struct warnings warnings;
    struct self_recording recording;
};

// What a call leaves as it found it.
struct caller_state {
    int error_number, cancel_state;
};

static struct caller_state save_caller_state(void)
{
    struct caller_state state = {errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    return state;
}

static void restore_caller_state(const struct caller_state *state)
{
    pthread_setcancelstate(state->cancel_state, NULL);
    errno = state->error_number;
}

#define KEEP_CALLER_STATE                                                                          \
    CLEANUP(restore_caller_state)                                                                  \
    __attribute__((unused)) struct caller_state caller = save_caller_state()

static int tell(const struct jitsight_sampler_options *options, int result, const char *text)
{
    if (options->on_message)
        options->on_message(options->context, text);
    return result;
}

static void *record(void *argument)
{
    struct jitsight_sampler *sampler = argument;
    const char *path = sampler->options.path ? sampler->options.path : "jitsight.data";
    bool has_started = self_recording_start(&sampler->recording, path, &sampler->failure);
    sampler->is_ok = has_started;
    sem_post(&sampler->has_answered);
    if (has_started) {
        TEMP_FAILURE_RETRY(sem_wait(&sampler->should_stop));
        sampler->is_ok = self_recording_finish(&sampler->recording, &sampler->failure);
        sem_post(&sampler->has_answered);
    }
    return NULL;
}

// False if none will come. The sampler must then stay, since threads of ours still point to it.
static bool await_answer(struct jitsight_sampler *sampler)
{
    enum { LOOK_MS = 50 };
    while (!has_run_out_of_memory()) {
        uint64_t until_ns = monotonic_now_ns() + LOOK_MS * NS_PER_MS;
        struct timespec until = {(time_t)(until_ns / NS_PER_SECOND),
                                 (long)(until_ns % NS_PER_SECOND)};
        if (sem_clockwait(&sampler->has_answered, CLOCK_MONOTONIC, &until) == 0)
            return true;
    }
    return false;
}

static int tell_failure(const struct jitsight_sampler *sampler)
{
    const struct error *failure = &sampler->failure;
    int fallback = failure->kind == ERR_USAGE ? EINVAL : EIO;
    return tell(&sampler->options, failure->os_errno ? failure->os_errno : fallback, failure->text);
}

// Once its thread has given its last answer.
static int conclude(struct jitsight_sampler *sampler)
{
    pthread_join(sampler->thread, NULL);
    vec_each (text, &sampler->warnings.texts.strings)
        tell(&sampler->options, 0, *text);
    int result = sampler->is_ok ? 0 : tell_failure(sampler);
    warnings_free(&sampler->warnings);
    free(sampler);
    return result;
}

// A caller may have been built with an older header, or with a newer one.
static int read_options(const struct jitsight_sampler_options *given,
                        struct jitsight_sampler_options *ret)
{
    enum { LARGEST_SIZE = 4096 };
    *ret = (struct jitsight_sampler_options){0};
    if (!given)
        return 0;
    if (given->struct_size < sizeof given->struct_size || given->struct_size > LARGEST_SIZE ||
        given->struct_size % sizeof(uint32_t))
        return EINVAL;
    memcpy(ret, given, MIN(given->struct_size, sizeof *ret));
    for (size_t i = sizeof *ret; i < given->struct_size; i++)
        if (((const char *)given)[i])
            return tell(ret, EINVAL,
                        "an option is set that this version of jitsight does not know");
    return ret->method > JITSIGHT_SAMPLER_TIMER ? tell(ret, EINVAL, "there is no such method") : 0;
}

static int start(const struct jitsight_sampler_options *options, struct jitsight_sampler **ret)
{
    const char *obstacle = load_zydis();
    if (obstacle)
        return tell(options, ELIBACC, obstacle);
    struct jitsight_sampler *sampler = has_run_out_of_memory() ? NULL : malloc(sizeof *sampler);
    if (!sampler)
        return tell(options, ENOMEM, NO_MEMORY);
    *sampler = (struct jitsight_sampler){
        *options, getpid(), .warnings = WARNINGS_INIT,
        .recording = {{.rate_hz = options->rate_hz}, options->method, &sampler->warnings}};
    sem_init(&sampler->has_answered, 0, 0);
    sem_init(&sampler->should_stop, 0, 0);
    if (!start_thread(&sampler->thread, record, sampler, &sampler->failure)) {
        int result = tell_failure(sampler);
        free(sampler);
        return result;
    }
    if (!await_answer(sampler))
        return tell(options, ENOMEM, NO_MEMORY); // NOLINT(clang-analyzer-unix.Malloc)
    if (!sampler->is_ok)
        return conclude(sampler);
    *ret = sampler;
    return 0;
}

int jitsight_sampler_start(const struct jitsight_sampler_options *options,
                           struct jitsight_sampler **sampler)
{
    KEEP_CALLER_STATE;
    if (!sampler)
        return EINVAL;
    *sampler = NULL;
    struct jitsight_sampler_options known;
    int result = read_options(options, &known);
    return result ? result : start(&known, sampler);
}

uint32_t jitsight_sampler_method_used(const struct jitsight_sampler *sampler)
{
    return sampler->recording.method;
}

int jitsight_sampler_stop(struct jitsight_sampler *sampler)
{
    KEEP_CALLER_STATE;
    if (!sampler)
        return 0;
    if (sampler->pid != getpid())
        return tell(&sampler->options, ECHILD,
                    "the recording belongs to the process that started it");
    sem_post(&sampler->should_stop);
    return await_answer(sampler) ? conclude(sampler) : tell(&sampler->options, ENOMEM, NO_MEMORY);
}
