#include "unwind/interleave.h"

enum { MAX_ARGUMENT_BYTES = 64 }; // that a frame keeps below what it took with alloca

struct native_frame {
    uint64_t word;
    bool is_exact;
    enum loop_role role;
    uint64_t stack_start, stack_end; // 0 where unknown
    size_t chain_count;              // before it was put
};

struct merge {
    VEC(struct native_frame) natives; // the user frames
    enum walk_end end;
    u64_vec *chain;
    size_t kernel_words;
    const struct interleaving *native;
    const struct interpreted_stack *stack;

    const struct interpreted_frame *next, *last; // those that are still to be placed
};

// Copies the kernel's frames, and takes the rest apart.
static void begin(struct merge *merge, const struct interleaving *native)
{
    struct words words = native->chain;
    for (; words.count && word_at(words, words.count - 1) == CHAIN_WALK_END; words.count--)
        merge->end++;
    size_t i = merge->chain->count = 0;
    for (; i < words.count && word_at(words, i) != CHAIN_USER; i++)
        vec_push(merge->chain, word_at(words, i));
    merge->kernel_words = i;
    for (; i < words.count; i++) {
        struct native_frame frame = {.word = word_at(words, i)};
        if (frame.word >= CHAIN_FIRST_CONTEXT)
            continue;
        frame.is_exact = word_at(words, i - 1) >= CHAIN_FIRST_CONTEXT;
        frame.role = native->role_of(native->context, frame.word - !frame.is_exact);
        frame.stack_start = native->stack_pointers ? native->stack_pointers[i] : 0;
        struct native_frame *callee = merge->natives.count ? &vec_last(&merge->natives) : NULL;
        if (callee && callee->stack_start && callee->stack_start <= frame.stack_start)
            callee->stack_end = frame.stack_start;
        if (frame.role == NATIVE_TRAMPOLINE && !(callee && callee->role == NATIVE_LOOP))
            frame.role = NATIVE_OTHER;
        vec_push(&merge->natives, frame);
    }
}

// `address` lies inside the instruction.
static void put(struct merge *merge, uint64_t address, bool is_exact)
{
    if (merge->chain->count + 2 + WALK_END_COUNT > CHAIN_MAX_WORDS) {
        merge->end = WALK_TOO_DEEP;
        return;
    }
    is_exact |= merge->chain->count == merge->kernel_words;
    if (is_exact)
        vec_push(merge->chain, CHAIN_USER);
    vec_push(merge->chain, address + !is_exact);
}

static void put_native(struct merge *merge, const struct native_frame *frame)
{
    put(merge, frame->word - !frame->is_exact, frame->is_exact);
}

static void finish(struct merge *merge)
{
    for (unsigned i = 0; i < merge->end; i++)
        vec_push(merge->chain, CHAIN_WALK_END);
    vec_free(&merge->natives);
}

// One past the next group's outermost frame.
static const struct interpreted_frame *end_of_group(const struct merge *merge)
{
    const struct interpreted_frame *frame = merge->next;
    while (frame < merge->last && !frame++->ends_group)
        continue;
    return frame;
}

// 0 if it has none, or there is no group left.
static uint64_t address_of_group(const struct merge *merge)
{
    return merge->next < merge->last ? end_of_group(merge)[-1].stack_address : 0;
}

// The first `compiled` of them that are no native functions run as compiled code.
static void put_until(struct merge *merge, const struct interpreted_frame *end, size_t compiled)
{
    const struct interleaving *native = merge->native;
    for (; merge->next < end; merge->next++) {
        size_t index = (size_t)(merge->next - merge->stack->frames);
        uint64_t address = compiled ? native->compiled_address(native->context, index) : 0;
        compiled -= address != 0;
        put(merge, address ? address : merge->next->address, false);
    }
}

// Takes back those frames from `first` up to `loop` that are a part of that call of the loop, and
// returns how many of its group's frames they run as compiled code. Generated code further from the
// loop is some library's. A JIT that gives each function a native frame has one more for its entry.
static size_t take_back(struct merge *merge, const struct native_frame *first,
                        const struct native_frame *loop, bool with_callee)
{
    enum { MAX_LOOP_FRAMES = 3 };
    const struct native_frame *innermost = loop - (with_callee && loop > first);
    size_t count = 0;
    for (const struct native_frame *frame = loop; frame > first;) {
        if ((--frame)->role == NATIVE_JIT) {
            innermost = frame;
            count++;
        } else if (count || loop - frame == MAX_LOOP_FRAMES) {
            break;
        }
    }
    if (innermost < loop)
        merge->chain->count = innermost->chain_count;
    return count - (count > 1);
}

static bool is_loop(const struct native_frame *frame)
{
    return frame->role == NATIVE_LOOP || frame->role == NATIVE_JIT_LOOP;
}

// Without those beyond a switch of stacks, if the groups do not need them.
static size_t count_loops(const struct merge *merge, size_t groups)
{
    size_t count = 0;
    vec_each (frame, &merge->natives) {
        if (frame->role == NATIVE_SWITCHER && count >= groups)
            break;
        count += is_loop(frame);
    }
    return count;
}

void interleave(const struct interleaving *native, const struct interpreted_stack *stack,
                u64_vec *ret)
{
    struct merge merge = {.chain = ret,
                          .native = native,
                          .stack = stack,
                          .next = stack->frames,
                          .last = stack->frames + stack->count};
    begin(&merge, native);
    // The kernel's frames say only that it sleeps, and would hide what for.
    if (stack->wait) {
        ret->count = merge.kernel_words = 0;
        put(&merge, stack->wait, true);
    }
    if (merge.end == WALK_STACK_EXHAUSTED && stack->entry_address && merge.natives.count &&
        stack->entry_address - vec_last(&merge.natives).stack_start < MAX_ARGUMENT_BYTES)
        merge.end = WALK_COMPLETE;
    bool is_cut = stack->is_cut;
    size_t groups = 0;
    for (size_t i = 0; i < stack->count; i++)
        groups += stack->frames[i].ends_group;
    size_t loops = count_loops(&merge, groups);
    // With both ends of both stacks known, a call of the loop too many is the innermost: it has not
    // yet linked its frame in, or has already taken it out.
    bool are_both_whole = merge.end == WALK_COMPLETE && !is_cut;
    const struct native_frame *first = merge.natives.items; // since the last group
    vec_each (frame, &merge.natives) {
        uint64_t address = address_of_group(&merge);
        for (; address && frame->stack_end && address < frame->stack_start; groups--) {
            put_until(&merge, end_of_group(&merge), 0); // the walk has missed its frame
            first = frame;
            address = address_of_group(&merge);
        }
        frame->chain_count = ret->count;
        bool runs_group = address && frame->stack_end
                              ? address < frame->stack_end
                              : is_loop(frame) && merge.next < merge.last &&
                                    !(are_both_whole && !address && loops > groups);
        loops -= loops && is_loop(frame);
        if (runs_group) {
            groups--;
            // Groups without a frame of their own must still come before the thread's start.
            bool takes_rest = are_both_whole && !loops && !address;
            size_t compiled = take_back(&merge, first, frame, stack->loop_has_two_frames) +
                              (frame->role == NATIVE_JIT_LOOP);
            put_until(&merge, takes_rest ? merge.last : end_of_group(&merge), compiled);
            first = frame + 1;
            if (is_cut && merge.next == merge.last)
                break;
        } else if (is_loop(frame)) {
            put(&merge, merge.next < merge.last ? stack->entry : stack->unlisted, false);
        } else if (frame->role != NATIVE_HIDDEN && frame->role != NATIVE_TRAMPOLINE) {
            put_native(&merge, frame);
        }
    }
    if (merge.next < merge.last && merge.natives.count)
        put_until(&merge, end_of_group(&merge),
                  take_back(&merge, first, &vec_last(&merge.natives) + 1, false));
    put_until(&merge, merge.last, 0);
    if (is_cut)
        merge.end = WALK_TOO_DEEP;
    finish(&merge);
}

bool interleave_unread(const struct interleaving *native, uint64_t unread, u64_vec *ret)
{
    struct merge merge = {.chain = ret};
    begin(&merge, native);
    bool has_unread = false;
    vec_each (frame, &merge.natives) {
        bool is_named = frame < &vec_last(&merge.natives) && frame[1].role == NATIVE_TRAMPOLINE;
        if ((is_loop(frame) || frame->role == NATIVE_JIT) && !is_named) {
            put(&merge, unread, false);
            has_unread = true;
        } else {
            put_native(&merge, frame);
        }
    }
    finish(&merge);
    return has_unread;
}
