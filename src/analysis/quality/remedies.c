#include "analysis/quality/remedies.h"

#include "base/text.h"
#include "binary/debuginfod.h"
#include "format/etl/etl.h"
#include "runtime/heap_reader.h"
#include "space/reader.h"

#include <fnmatch.h>

// The most that `record --stack-size` takes, and less than any limit on the frames of a sample
// other than the kernel's.
enum { LARGEST_COPY_BYTES = 63 * 1024, MANY_FRAMES = 3900 };
enum { DEFAULT_COPY_BYTES = 48 * 1024, KERNEL_CHAIN_FRAMES = 127 };

static const struct shortcoming naming_faults[NAMING_COUNT] = {
    [NAMING_AMBIGUOUS] =
        {"ambiguous", NULL, "several functions had the address, and no time tells which ran",
         "record with `jitsight record`, or with a jitdump and `perf record -k 1`"},
    [NAMING_NO_MAPPING] = {"no-mapping", NULL, "the recording has no mapping for the address",
                           "if records were lost, record again at a lower rate (-F)"},
    [NAMING_NO_CODE] = {"no-jit-record", NULL, "generated code that no jitdump or perf map names"},
    [NAMING_NO_FILE] = {"no-file", NULL, "the binary is missing or unreadable",
                        "put a copy under a folder and give --symfs FOLDER"},
    [NAMING_WRONG_FILE] = {"wrong-build", NULL, "the binary is not the build that was recorded",
                           "put the recorded build under a folder and give --symfs FOLDER"},
    [NAMING_NO_SYMBOL] = {"no-symbol", NULL, "the binary has no symbol there"},
    [NAMING_KERNEL_HIDDEN] =
        {"no-kernel-symbols", NULL, "the kernel's symbols are hidden, or those of another kernel",
         "record as root, or set kernel.kptr_restrict to 0; perf's file must be "
         "whole, and read where it was made"},
};

static const struct shortcoming outside_windows_images = {
    "no-mapping", NULL, "no image or method in the trace holds the address",
    "if it is generated code, trace its runtime's method events and rundown too"};

static const struct shortcoming walk_faults[WALK_END_COUNT] = {
    [WALK_STACK_EXHAUSTED] = {"stack-copy-ended", NULL, "the stack is deeper than the copy of it"},
    [WALK_NO_RULE] = {"no-unwind-rule", NULL, "code with neither unwind tables nor a frame pointer",
                      "build that code with -fasynchronous-unwind-tables"},
    [WALK_BAD_FRAME] = {"bad-frame", NULL, "a frame led outside the stack or outside all code",
                        "nothing mends that where the program switches stacks, as coroutines do"},
    [WALK_TOO_DEEP] = {"too-deep", NULL, "the stack has more frames than the limit",
                       "use `jitsight record --stacks auto`, or raise kernel.perf_event_max_stack"},
    [WALK_SKIPPED] = {"recorder-behind", NULL, "the recorder fell behind and did not unwind them",
                      "record at a lower rate (-F) or with a smaller --stack-size"},
    [WALK_NO_FRAME_POINTER] = {.code = "no-frame-pointer",
                               .cause = "/proc does not tell a blocked thread's frame pointer",
                               .remedy = "record as root, from before the thread blocks"},
    [WALK_FRAMES_ON_HEAP] =
        {.code = "frames-on-heap",
         .cause =
             "the outer frames were on the heap, as a virtual thread's are once it has yielded",
         .remedy = "nothing mends that; the inner frames are right"},
    [WALK_UNKNOWN_FRAME] =
        {.code = "unknown-frame",
         .cause = "the runtime was read, but one of its frames did not lead to a caller",
         .remedy = "no switch mends that; it is usual while code is deoptimized",
         .hides_frames = true},
};

static const struct shortcoming large_frame = {
    .code = "large-frame",
    .cause = "one frame of the runtime is larger than any copy of the stack",
    .remedy = "only a newer runtime mends that",
    .hides_frames = true};

static const char *const symbol_remedies[] = {
    [DEBUGINFOD_UNSET] = "install its debug symbols, or set DEBUGINFOD_URLS",
    [DEBUGINFOD_POSTPONED] = "`jitsight report` will ask debuginfod for its debug symbols",
    [DEBUGINFOD_ENABLED] = "install its debug symbols, which debuginfod did not supply",
};

static const char *unnamed_code_remedy(const struct profile *profile, const struct sample *sample,
                                       const struct location *location)
{
    const struct process *process = location->process;
    const struct mapping *mapping =
        space_owner(profile->replay.space, process, location->address, sample->time_ns).mapping;
    const struct runtime *runtime = process_runtime(process, NULL).runtime;
    if (!runtime)
        return "have the program write a jitdump or /tmp/perf-PID.map, as jitsight/jit.h does";
    if (!runtime->naming_remedy ||
        (runtime->other_jit_remedy && mapping && !matches_any(runtime->own_memory, mapping->path)))
        return runtime->other_jit_remedy;
    return process_code_count(process)
               ? "the runtime's switch is on, so it left this code out, or a library "
                 "with a JIT of its own made it and must write a jitdump too"
               : runtime->naming_remedy;
}

static bool has_stamped_map(const struct profile *profile, const struct location *location)
{
    return location->code != NO_ID &&
           space_code(profile->replay.space, location->code).source->timing == TIMING_STAMPED;
}

struct shortcoming naming_shortcoming(const struct profile *profile, const struct sample *sample)
{
    const struct location *leaf =
        stack_location(profile, &profile->tables.stacks.items[sample->stack], 0);
    bool is_outside = leaf->naming == NAMING_NO_MAPPING || leaf->naming == NAMING_KERNEL_HIDDEN;
    struct shortcoming fault = is_outside && log_is_from_windows(profile->log)
                                   ? outside_windows_images
                                   : naming_faults[leaf->naming];
    fault.library = frame_function(profile, leaf->first_frame)->library;
    if (leaf->naming == NAMING_NO_CODE)
        fault.remedy = unnamed_code_remedy(profile, sample, leaf);
    else if (leaf->module && path_is_windows(fault.library))
        fault.remedy = "put its Breakpad .sym file under a folder and give --symfs FOLDER";
    else if (leaf->naming == NAMING_NO_SYMBOL)
        fault.remedy = symbol_remedies[debuginfod_state()];
    else if (leaf->naming == NAMING_AMBIGUOUS && has_stamped_map(profile, leaf))
        fault.remedy = "have the program write a jitdump, which has times, in place of its map";
    return fault;
}

static const char *short_copy_remedy(const struct event_log *log, const struct event_type *type,
                                     const struct stack *stack, const struct runtime *runtime)
{
    // Frame pointers lead no further than the kernel's chain does.
    if (stack->count > KERNEL_CHAIN_FRAMES && type->stack_copy_bytes >= DEFAULT_COPY_BYTES)
        return "no copy holds many more frames than these, which are the inner ones and are right";
    if (type->stack_copy_bytes >= LARGEST_COPY_BYTES)
        return runtime ? "no copy can be larger"
                       : "no copy can be larger, so build with -fno-omit-frame-pointer and sample "
                         "by perf "
                         "events";
    // Its own command line tells perf's file, also once that is packed.
    return log->command && fnmatch("*perf* record *", log->command, 0) == 0
               ? "use `perf record --call-graph dwarf,65528`"
               : "use `jitsight record --stacks auto --stack-size 63K`";
}

static uint32_t count_read_frames(const struct profile *profile, const struct stack *stack)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < stack->count; i++)
        count += is_made_up_address(stack_location(profile, stack, i)->address);
    return count;
}

// Boost.Context's assembly, which PHP's fibers use too. No compiler's switch gives it unwind rules.
static bool switches_stacks(const struct profile *profile, const struct location *location)
{
    static const char *const names[] = {"make_fcontext", "jump_fcontext", NULL};
    return location->frame_count &&
           matches_any(names, frame_function(profile, location->first_frame)->name);
}

struct shortcoming stack_shortcoming(const struct profile *profile, const struct sample *sample)
{
    const struct stack *stack = &profile->tables.stacks.items[sample->stack];
    struct shortcoming fault = walk_faults[stack->end];
    if (stack->end == WALK_TOO_DEEP && stack->count > MANY_FRAMES)
        fault.remedy = "nothing mends that, since a sample holds no more";
    else if (stack->end == WALK_TOO_DEEP && stack_location(profile, stack, 0)->named_frame)
        fault.remedy = "raise that of the profiler that wrote this file";
    else if (stack->end == WALK_TOO_DEEP && count_read_frames(profile, stack) >= MAX_HEAP_FRAMES)
        fault.remedy = "nothing mends that, since jitsight reads only an interpreter's innermost "
                       "1,024 frames";
    if (stack->end == WALK_TOO_DEEP || stack->end == WALK_SKIPPED ||
        stack->end == WALK_NO_FRAME_POINTER || stack->end == WALK_FRAMES_ON_HEAP ||
        stack->end == WALK_UNKNOWN_FRAME)
        return fault;

    // The frame at which the walk ended is the one below the mark of the cut.
    const struct location *last = stack_location(profile, stack, MAX(stack->count, 2u) - 2);
    // But frames that were read from the heap go on beyond it.
    for (uint32_t i = MAX(stack->count, 2u) - 1; i-- && is_made_up_address(last->address);) {
        const struct location *inner = stack_location(profile, stack, i);
        if (is_made_up_address(inner->address))
            continue;
        last = inner->naming == NAMING_NO_CODE ? inner : last;
        break;
    }
    const struct runtime *runtime =
        last->process ? process_runtime(last->process, NULL).runtime : NULL;
    if (runtime && stack->end == WALK_STACK_EXHAUSTED && last->frame_count &&
        matches_any(runtime->large_frames, frame_function(profile, last->first_frame)->name))
        return large_frame;
    if (last->naming == NAMING_NO_CODE && stack->end != WALK_STACK_EXHAUSTED)
        fault.remedy = unnamed_code_remedy(profile, sample, last);
    else if (runtime && runtime->stack_limit)
        fault.remedy = runtime->stack_limit;
    else if (stack->end == WALK_STACK_EXHAUSTED)
        fault.remedy = short_copy_remedy(profile->log, &profile->log->types.items[sample->type],
                                         stack, runtime);
    else if (switches_stacks(profile, last))
        fault.remedy = walk_faults[WALK_BAD_FRAME].remedy;
    else if (location_is_generated(last))
        fault.remedy = !runtime
                           ? "have generated code keep frame pointers or announce unwind tables"
                       : runtime->frame_remedy ? runtime->frame_remedy
                                               : "the runtime has no switch for that";
    else if (last->naming == NAMING_NO_FILE || last->naming == NAMING_WRONG_FILE)
        fault.remedy = "put the recorded binaries under a folder and give --symfs FOLDER";
    return fault;
}
