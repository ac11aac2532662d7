#include "trace/call_tree.h"

#include "base/text.h"

static const struct place *place_at(const struct call_tree *tree, uint32_t place)
{
    return &tree->trace->places.items[place];
}

// A native function's cold part may be declared elsewhere, so only its name is compared.
static bool is_same_function(const struct call_tree *tree, uint32_t first, uint32_t second)
{
    const struct place_function *a = &place_at(tree, first)->function;
    const struct place_function *b = &place_at(tree, second)->function;
    return a->name == b->name && a->library == b->library && a->tier == b->tier &&
           (a->tier == TIER_NATIVE || (a->file == b->file && a->line == b->line));
}

static bool is_hidden(const struct call_tree *tree, uint32_t place)
{
    return tree->library && !strstr(place_at(tree, place)->function.library, tree->library);
}

// Returns the entry that is charged with its instructions.
static uint32_t add_entry(struct call_tree *tree, uint32_t parent, struct trace_entry entry)
{
    struct call_trace *trace = tree->trace;
    if (parent != NO_ID && entry_is_call(&entry) && is_hidden(tree, entry.place))
        return parent;
    entry.parent = parent;
    entry.depth = parent == NO_ID ? 0 : trace->entries.items[parent].depth + 1;
    vec_push(&trace->entries, entry);
    return (uint32_t)trace->entries.count - 1;
}

static void push_frame(struct call_tree *tree, struct trace_entry entry, struct open_frame frame)
{
    uint32_t parent = tree->frames.count ? vec_last(&tree->frames).running_entry : NO_ID;
    frame.place = frame.running_place = entry.place;
    frame.entry = frame.running_entry = add_entry(tree, parent, entry);
    vec_push(&tree->frames, frame);
}

void call_tree_enter(struct call_tree *tree, uint32_t place, uint64_t base, uint64_t return_address)
{
    push_frame(tree, (struct trace_entry){.kind = ENTRY_CALL, .place = place},
               (struct open_frame){.base = base, .return_address = return_address});
}

void call_tree_enter_handler(struct call_tree *tree, int signal, const struct move *move)
{
    push_frame(tree,
               (struct trace_entry){.kind = ENTRY_SIGNAL, .place = move->place, .number = signal},
               (struct open_frame){
                   .base = move->sp_before, .return_address = move->from, .handler_sp = move->sp});
}

void call_tree_count(struct call_tree *tree)
{
    tree->trace->entries.items[vec_last(&tree->frames).running_entry].self++;
}

void call_tree_note(struct call_tree *tree, struct trace_entry entry)
{
    add_entry(tree, vec_last(&tree->frames).running_entry, entry);
}

static void pop_frame(struct call_tree *tree, bool is_unwound)
{
    struct open_frame frame = tree->frames.items[--tree->frames.count];
    uint32_t outer = tree->frames.count ? vec_last(&tree->frames).running_entry : NO_ID;
    if (is_unwound && frame.entry != outer)
        tree->trace->entries.items[frame.entry].was_unwound = true;
    struct trace_entry *running = &tree->trace->entries.items[frame.running_entry];
    if (is_unwound && frame.running_entry != outer && running->kind == ENTRY_CALL)
        running->was_unwound = true;
    if (!tree->frames.count)
        tree->trace->end = is_unwound ? END_UNWOUND : END_RETURNED;
}

// The first call through a PLT stub runs on into nameless code that all stubs share.
static bool stays_in_stub(const struct call_tree *tree, const struct open_frame *frame,
                          const struct move *move)
{
    const struct place_function *from = &place_at(tree, frame->running_place)->function;
    const struct place_function *to = &place_at(tree, move->place)->function;
    return !to->name && from->name && to->library == from->library && ends_with(from->name, "@plt");
}

// A chain of jumps is kept flat, or an interpreter's handlers would nest without end.
static void follow_jump(struct call_tree *tree, const struct move *move)
{
    struct open_frame *frame = &vec_last(&tree->frames);
    if (is_same_function(tree, frame->running_place, move->place) ||
        stays_in_stub(tree, frame, move))
        return;
    frame->running_place = move->place;
    if (is_same_function(tree, frame->place, move->place)) {
        frame->running_entry = frame->entry;
        frame->jumped_from = 0;
        return;
    }
    if (!frame->jumped_from)
        frame->jumped_from = move->from;
    // To the reader, what a hidden callee jumps to has been called.
    bool is_call = tree->frames.count > 1 && is_hidden(tree, frame->place) &&
                   frame->running_entry == frame->entry;
    frame->running_entry = add_entry(
        tree, frame->entry,
        (struct trace_entry){.kind = is_call ? ENTRY_CALL : ENTRY_JUMP, .place = move->place});
}

static bool has_passed(const struct call_tree *tree, const struct open_frame *frame,
                       const struct move *move)
{
    // A handler's own stack may lie above the thread's.
    if (frame->handler_sp > frame->base)
        return move->sp <= tree->frames.items[0].base || move->sp > frame->handler_sp + 8;
    if (move->sp != frame->base || !tree->has_link_register)
        return move->sp >= frame->base;
    // With a link register, a function that has no frame runs at its caller's stack pointer.
    const struct place *place = place_at(tree, move->place);
    return move->flow == FLOW_RETURN || place->address == frame->return_address ||
           (place->function.name && !is_same_function(tree, frame->running_place, move->place));
}

static void unwind(struct call_tree *tree, const struct move *move)
{
    // The frames inside a handler say nothing once the thread is on another stack.
    size_t kept = tree->frames.count;
    for (size_t i = kept; i--;) {
        const struct open_frame *frame = &tree->frames.items[i];
        if (has_passed(tree, frame, move))
            kept = i;
        else if (frame->handler_sp)
            break;
    }
    // A tail call may move the arguments, and so pass the base of its own frame, but of no other.
    const struct place *place = place_at(tree, move->place);
    if (move->flow == FLOW_JUMP && place->is_entry && kept + 1 == tree->frames.count)
        return;
    uint64_t pc = place->address;
    while (tree->frames.count > kept)
        pop_frame(tree,
                  tree->frames.count > kept + 1 || vec_last(&tree->frames).return_address != pc);
}

void call_tree_move(struct call_tree *tree, const struct move *move)
{
    const struct place *place = place_at(tree, move->place);
    const struct open_frame *frame = &vec_last(&tree->frames);
    if (move->flow == FLOW_CALL) {
        call_tree_enter(tree, move->place, move->sp_before, move->following);
        return;
    }
    bool may_unwind = move->flow == FLOW_RETURN || (move->flow == FLOW_JUMP && !move->is_direct);
    if (move->flow == FLOW_RETURN && place->address == frame->return_address && !frame->handler_sp)
        pop_frame(tree, false);
    else if (may_unwind)
        unwind(tree, move);
    if (tree->frames.count)
        follow_jump(tree, move);
}

void call_tree_leave_handler(struct call_tree *tree, const struct move *move)
{
    size_t count = tree->frames.count;
    while (count > 1 && !tree->frames.items[count - 1].handler_sp)
        count--;
    while (tree->frames.count >= count)
        pop_frame(tree, tree->frames.count > count);
    // The handler may have sent the thread elsewhere, as a runtime does to throw an exception.
    if (tree->frames.count)
        follow_jump(tree, move);
}
