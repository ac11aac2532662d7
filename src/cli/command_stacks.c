#include "cli/console.h"
#include "cli/input.h"
#include "os/proc.h"
#include "output/text/thread_stacks.h"
#include "record/dump_threads.h"

#include <inttypes.h>

// A thread's id stands for its process.
static bool read_process(struct call *call, uint32_t *ret_pid)
{
    uint64_t id = 0;
    struct proc_status status;
    if (!option_number(call, "pid", 1, INT32_MAX, &id))
        return false;
    if (!id)
        return fail(&call->err, ERR_USAGE, "give a process, as in `jitsight stacks -p 812`");
    if (!proc_read_status((uint32_t)id, &status))
        return fail(&call->err, ERR_ABSENT, "there is no process %" PRIu64, id);
    *ret_pid = status.pid;
    return true;
}

static void warn_of_gaps(struct call *call, const struct profile *profile)
{
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    vec_each (fault, &quality.hidden_faults)
        warn_of(&call->warnings, "frames are hidden: %s; %s", fault->cause, fault->remedy);
    vec_each (note, &profile->log->notes)
        warn_of(&call->warnings, "%s", *note);
}

static bool run(struct call *call)
{
    uint32_t pid;
    CLEANUP(memory_file_close) struct memory_file file = {.fd = -1};
    AUTO_VEC dumped_thread_vec threads = {0};
    if (!read_process(call, &pid) || !memory_file_create(&file, &call->err) ||
        !dump_threads(pid, &file, &threads, &call->warnings, &call->err))
        return false;
    struct profile_options needs = {
        .input.path = file.path, .keeps_times = true, .needs_lines = true};
    AUTO_PROFILE struct profile *profile = profile_load(&needs, &call->warnings, &call->err);
    if (!profile)
        return false;
    CLEANUP(thread_stacks_free) struct thread_stacks stacks;
    thread_stacks_init(&stacks, profile,
                       option_given(call, "native") || option_given(call, "json"));
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json) {
        json_unsigned(&result.json, "pid", pid);
        json_thread_stacks(&result.json, &threads, &stacks);
    } else {
        print_thread_stacks(&result.terminal, &threads, &stacks);
    }
    keep_chosen_samples(profile, &stacks);
    warn_of_gaps(call, profile);
    return result_close(&result, call);
}

const struct command command_stacks = {
    .name = "stacks",
    .rank = 16,
    .summary = "show what every thread of a process is doing now",
    .operands = "-p PID",
    .description =
        "Prints each thread's name, state and stack, innermost frame first, as for a process\n"
        "that hangs. The process is neither stopped nor signalled, and nothing is loaded into it.",
    .examples = "jitsight stacks -p 812\n"
                "jitsight stacks -p 812 --native",
    .options =
        (const struct option_spec[]){
            {"pid", 'p', "PID", "the process"},
            {"native", 0, NULL, "also the native frames between and above the program's"},
            JSON_OPTION,
            {0},
        },
    .run = run,
};
