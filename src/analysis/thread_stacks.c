#include "analysis/thread_stacks.h"

#include "base/text.h"
#include "space/reader.h"

// Such a frame stands for others, which may be the program's.
static bool is_gap(const struct profile *profile, const struct stack_frame *frame)
{
    return frame->location->kind == LOCATION_TRUNCATED ||
           frame->location->naming == NAMING_NO_CODE ||
           text_equal(frame_function(profile, frame->frame)->name, UNREAD_CODE_NAME);
}

static struct thread_stack stack_of(const struct profile *profile, const struct sample *sample)
{
    struct thread_stack stack = {sample, &profile->tables.threads.items[sample->thread]};
    for (struct frame_walk walk = frames_from_leaf(profile, sample->stack);
         next_frame(profile, &walk);) {
        bool is_program = is_program_code(profile, walk.location);
        vec_push(&stack.frames, (struct stack_frame){walk.frame, walk.location, is_program});
        stack.has_program |= is_program;
    }
    return stack;
}

static size_t count_gaps(const struct profile *profile, const struct thread_stack *stack)
{
    size_t count = 0;
    vec_each (frame, &stack->frames)
        count += is_gap(profile, frame);
    return count;
}

static void drop_native_callers(const struct profile *profile, struct thread_stack *stack)
{
    bool is_caller = false;
    vec_keep_if(frame, &stack->frames,
                !(is_caller |= frame->is_program) || frame->is_program || is_gap(profile, frame));
}

void thread_stacks_init(struct thread_stacks *stacks, const struct profile *profile,
                        bool keeps_native)
{
    *stacks = (struct thread_stacks){.profile = profile};
    vec_each (sample, &profile->tables.samples) {
        struct thread_stack stack = stack_of(profile, sample);
        uint32_t index = id_map_number(&stacks->index_of_tid, stack.thread->tid);
        if (index == stacks->all.count) {
            vec_push(&stacks->all, stack);
            continue;
        }
        // A runtime's name for the thread may come only with a later sample.
        struct thread_stack *best = &stacks->all.items[index];
        best->thread = stack.thread;
        if (count_gaps(profile, &stack) < count_gaps(profile, best)) {
            vec_free(&best->frames);
            *best = stack;
        } else {
            vec_free(&stack.frames);
        }
    }
    vec_each (stack, &stacks->all)
        if (!keeps_native)
            drop_native_callers(profile, stack);
}

void thread_stacks_free(struct thread_stacks *stacks)
{
    vec_each (stack, &stacks->all)
        vec_free(&stack->frames);
    vec_free(&stacks->all);
    id_map_free(&stacks->index_of_tid);
}

void keep_chosen_samples(struct profile *profile, const struct thread_stacks *stacks)
{
    const struct thread *threads = profile->tables.threads.items;
    vec_keep_if(sample, &profile->tables.samples,
                thread_stacks_find(stacks, threads[sample->thread].tid)->sample == sample);
}

const struct thread_stack *thread_stacks_find(const struct thread_stacks *stacks, uint32_t tid)
{
    uint32_t index = id_map_get(&stacks->index_of_tid, tid);
    return index == NO_ID ? NULL : &stacks->all.items[index];
}
