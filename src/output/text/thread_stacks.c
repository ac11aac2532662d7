#include "output/text/thread_stacks.h"

#include "base/sort.h"
#include "output/text/report.h"
#include "profile/names.h"

#include <inttypes.h>

enum { WIDEST_NAME = 40 };

struct listed_thread {
    const struct dumped_thread *thread;
    const struct thread_stack *stack; // or NULL
    uint64_t order;                   // equal for equal stacks
};

static const char *state_name(const struct dumped_thread *thread)
{
    return thread->state == 'R'          ? "running"
           : thread->state == 'D'        ? "blocked uninterruptibly"
           : strchr("Tt", thread->state) ? "stopped"
                                         : "blocked";
}

static const char *name_of(const struct dumped_thread *thread, const struct thread_stack *stack)
{
    return stack ? stack->thread->name : thread->name;
}

static uint64_t frame_key(const struct profile *profile, const struct stack_frame *frame)
{
    const struct frame *place = &profile->frames.items[frame->frame];
    bool is_named = frame->location->naming == NAMING_SURE;
    return hash_pair(key_of_pair(place->function, place->line),
                     is_named ? 0 : frame->location->offset);
}

static uint64_t stack_key(const struct profile *profile, const struct thread_stack *stack)
{
    uint64_t key = 0;
    for (size_t i = 0; stack && i < stack->frames.count; i++)
        key = hash_pair(key, frame_key(profile, &stack->frames.items[i]));
    return key;
}

static void put_name(struct buffer *ret, const struct function *function,
                     const struct location *location)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (text_equal(function->name, UNKNOWN_NAME))
        buffer_format(ret, "0x%" PRIx64, location->offset + location->is_return);
    else
        buffer_format(ret, "%s%s", function_with_class(function, &text),
                      function->is_ambiguous ? AMBIGUOUS_MARK : "");
}

static void print_frame(const struct terminal *terminal, const struct profile *profile,
                        const struct stack_frame *frame, enum style style, size_t repeats)
{
    const struct frame *place = &profile->frames.items[frame->frame];
    const struct function *function = frame_function(profile, frame->frame);
    CLEANUP(buffer_free) struct buffer name = {0};
    put_name(&name, function, frame->location);
    CLEANUP(buffer_free) struct buffer where = {0};
    const char *file = place->file ? place->file : function->file;
    if (file)
        buffer_format(&where, "  %s", frame->is_program ? file : path_basename(file));
    if (file && place->line)
        buffer_format(&where, ":%" PRIu32, place->line);
    if (function->module)
        buffer_format(&where, "  (%s)", path_basename(function->library));
    if (repeats > 1)
        buffer_format(&where, "  [%zu times]", repeats);
    size_t blanks = subtract_saturating(WIDEST_NAME, text_width(buffer_text(&name)));
    terminal_line(terminal, style, "    %s%*s%s", buffer_text(&name), where.count ? (int)blanks : 0,
                  "", buffer_text(&where));
}

static void print_stack(const struct terminal *terminal, const struct profile *profile,
                        const struct thread_stack *stack)
{
    if (!stack) {
        terminal_line(terminal, STYLE_YELLOW, "    [no stack]");
        return;
    }
    size_t repeats = 1;
    vec_each (frame, &stack->frames) {
        if (frame != &vec_last(&stack->frames) &&
            frame_key(profile, frame) == frame_key(profile, frame + 1)) {
            repeats++;
            continue;
        }
        print_frame(terminal, profile, frame,
                    stack->has_program && !frame->is_program ? STYLE_DIM : STYLE_PLAIN, repeats);
        repeats = 1;
    }
}

static void print_heading(const struct terminal *terminal, const struct listed_thread *listed)
{
    const struct dumped_thread *thread = listed->thread;
    terminal_print(terminal, STYLE_BOLD, "Thread %" PRIu32 " \"%s\": ", thread->tid,
                   name_of(thread, listed->stack));
    terminal_print(terminal, thread->state == 'R' ? STYLE_GREEN : STYLE_PLAIN, "%s",
                   state_name(thread));
    if (*thread->wait_channel)
        terminal_print(terminal, STYLE_DIM, " (%s)", thread->wait_channel);
    terminal_end_line(terminal);
}

void print_thread_stacks(const struct terminal *terminal, const dumped_thread_vec *threads,
                         const struct thread_stacks *stacks)
{
    AUTO_VEC VEC(struct listed_thread) list = {0};
    CLEANUP(id_map_free) struct id_map numbers = {0};
    vec_each (thread, threads) {
        const struct thread_stack *stack = thread_stacks_find(stacks, thread->tid);
        uint32_t number = id_map_number(&numbers, stack_key(stacks->profile, stack));
        bool comes_late = number && !(stack && stack->has_program);
        vec_push(&list, (struct listed_thread){thread, stack, key_of_pair(comes_late, number)});
    }
    vec_sort_by(&list, order);
    vec_each (listed, &list) {
        print_heading(terminal, listed);
        bool is_last = listed == &vec_last(&list);
        if (!is_last && listed[1].order == listed->order)
            continue;
        print_stack(terminal, stacks->profile, listed->stack);
        if (!is_last)
            terminal_end_line(terminal);
    }
}

static void json_frames(struct json *json, const struct profile *profile,
                        const struct thread_stack *stack)
{
    json_each_object (json, "frames", frame, &stack->frames) {
        const struct frame *place = &profile->frames.items[frame->frame];
        const struct function *function = frame_function(profile, frame->frame);
        json_function(json, function);
        json_string(json, "library", function->library);
        json_string(json, "file", place->file ? place->file : function->file);
        if (place->line)
            json_unsigned(json, "line", place->line);
        json_string(json, "tier", tier_name(frame->location->tier));
        json_bool(json, "program", frame->is_program);
    }
}

void json_thread_stacks(struct json *json, const dumped_thread_vec *threads,
                        const struct thread_stacks *stacks)
{
    json_each_object (json, "threads", thread, threads) {
        const struct thread_stack *stack = thread_stacks_find(stacks, thread->tid);
        json_unsigned(json, "tid", thread->tid);
        json_string(json, "thread", name_of(thread, stack));
        json_string(json, "state", state_name(thread));
        json_string(json, "wait_channel", *thread->wait_channel ? thread->wait_channel : NULL);
        json_frames(json, stacks->profile, stack ? stack : &(struct thread_stack){0});
    }
}
