#include "unwind/interleave.h"

struct native_frame {
    uint64_t word;
    bool is_exact;
    enum loop_role role;
    uint64_t stack_start, stack_end; // 0 where unknown
};

struct merge {
    VEC(struct native_frame) natives; // the user frames
    enum walk_end end;
    u64_vec *chain;
    bool has_user_frame;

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
    is_exact |= !merge->has_user_frame;
    merge->has_user_frame = true;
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

static void put_until(struct merge *merge, const struct interpreted_frame *end, size_t *compiled)
{
    for (; merge->next < end; merge->next++) {
        if (*compiled)
            --*compiled;
        else
            put(merge, merge->next->address, false);
    }
    *compiled = 0;
}

static size_t count_loops(const struct merge *merge)
{
    size_t count = 0;
    vec_each (frame, &merge->natives)
        count += frame->role == NATIVE_LOOP;
    return count;
}

void interleave(const struct interleaving *native, const struct interpreted_stack *stack,
                u64_vec *ret)
{
    struct merge merge = {
        .chain = ret, .next = stack->frames, .last = stack->frames + stack->count};
    begin(&merge, native);
    // The kernel's frames say only that it sleeps, and would hide what for.
    if (stack->wait) {
        ret->count = 0;
        put(&merge, stack->wait, true);
    }
    bool is_cut = stack->is_cut;
    size_t loops = count_loops(&merge), groups = 0, compiled = 0;
    for (size_t i = 0; i < stack->count; i++)
        groups += stack->frames[i].ends_group;
    // With both ends of both stacks known, a call of the loop too many is the innermost: it has not
    // yet linked its frame in, or has already taken it out.
    bool are_both_whole = merge.end == WALK_COMPLETE && !is_cut;
    vec_each (frame, &merge.natives) {
        uint64_t address = address_of_group(&merge);
        for (; address && frame->stack_end && address < frame->stack_start; groups--) {
            put_until(&merge, end_of_group(&merge), &compiled); // the walk has missed its frame
            address = address_of_group(&merge);
        }
        bool is_loop = frame->role == NATIVE_LOOP;
        bool runs_group = address && frame->stack_end
                              ? address < frame->stack_end
                              : is_loop && merge.next < merge.last &&
                                    !(are_both_whole && !address && loops > groups);
        loops -= is_loop;
        if (runs_group) {
            groups--;
            // Groups without a frame of their own must still come before the thread's start.
            bool takes_rest = are_both_whole && !loops && !address;
            put_until(&merge, takes_rest ? merge.last : end_of_group(&merge), &compiled);
            if (is_cut && merge.next == merge.last)
                break;
        } else if (is_loop) {
            put(&merge, stack->entry, false);
        } else if (frame->role != NATIVE_HIDDEN && frame->role != NATIVE_TRAMPOLINE) {
            put_native(&merge, frame);
            compiled += frame->role == NATIVE_COMPILED;
        }
    }
    put_until(&merge, merge.last, &compiled);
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
        if (frame->role == NATIVE_LOOP && !is_named) {
            put(&merge, unread, false);
            has_unread = true;
        } else {
            put_native(&merge, frame);
        }
    }
    finish(&merge);
    return has_unread;
}
