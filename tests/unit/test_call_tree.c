#include "testing.h"
#include "trace/call_tree.h"

enum { FUNCTION_COUNT = 64, FUNCTION_BYTES = 0x100, FRAME_BYTES = 32, MAX_DEPTH = 40 };

// A thread that knows its own stack. The function at depth N is function N, until it jumps.
struct model {
    struct call_trace trace;
    struct call_tree tree;
    uint64_t pushed_bytes; // by a call
    uint32_t running[MAX_DEPTH];
    size_t depth;
};

static uint64_t address_in(uint32_t function, bool is_entry)
{
    return (function + 1) * FUNCTION_BYTES + !is_entry;
}

static uint32_t place_in(uint32_t function, bool is_entry)
{
    return 2 * function + !is_entry;
}

// Of the function at this depth, once it has built its frame.
static uint64_t sp_at(size_t depth)
{
    return 0x100000 - FRAME_BYTES * (depth + 1);
}

static void model_init(struct model *model, bool has_link_register)
{
    *model = (struct model){.tree = {&model->trace, NULL, has_link_register},
                            .pushed_bytes = has_link_register ? 0 : 8};
    for (uint32_t i = 0; i < 2 * FUNCTION_COUNT; i++)
        call_trace_add_place(&model->trace, (struct place){.function.name = pool_format(
                                                               &model->trace.strings, "f%u", i / 2),
                                                           .address = address_in(i / 2, i % 2 == 0),
                                                           .is_entry = i % 2 == 0});
    call_tree_enter(&model->tree, place_in(0, true), sp_at(0) + FRAME_BYTES, 1);
}

static struct move make_move(struct model *model, uint64_t choice)
{
    size_t depth = model->depth;
    struct move move = {.from = address_in(model->running[depth], false),
                        .sp_before = sp_at(depth)};
    move.following = move.from;
    if (!depth || (choice % 8 < 4 && depth + 1 < MAX_DEPTH)) {
        model->depth++;
        model->running[model->depth] = (uint32_t)model->depth;
        move.flow = FLOW_CALL;
        move.sp = sp_at(depth) - model->pushed_bytes;
        move.place = place_in(model->running[model->depth], true);
    } else if (choice % 8 == 4) { // a tail call
        model->running[depth] = MAX_DEPTH + (uint32_t)(choice >> 8) % (FUNCTION_COUNT - MAX_DEPTH);
        move.flow = FLOW_JUMP;
        move.sp = sp_at(depth - 1) - model->pushed_bytes;
        move.place = place_in(model->running[depth], true);
    } else { // a return, or a longjmp
        move.flow = choice % 8 == 5 ? FLOW_JUMP : FLOW_RETURN;
        model->depth = move.flow == FLOW_JUMP ? (choice >> 8) % depth : depth - 1;
        move.sp = sp_at(model->depth);
        move.place = place_in(model->running[model->depth], false);
    }
    return move;
}

static void follow_random_moves(bool has_link_register)
{
    enum { MOVES = 20000 };
    uint64_t seed = 1;
    struct model model;
    model_init(&model, has_link_register);
    for (uint64_t i = 0; i < MOVES; i++) {
        struct move move = make_move(&model, random_word(&seed));
        call_tree_count(&model.tree);
        call_tree_move(&model.tree, &move);
        assert_int_equal(model.tree.frames.count, model.depth + 1);
        uint32_t entry = vec_last(&model.tree.frames).running_entry;
        assert_int_equal(model.trace.entries.items[entry].place / 2, model.running[model.depth]);
    }
    call_trace_sum(&model.trace);
    assert_int_equal(model.trace.entries.items[0].total, MOVES);
    vec_free(&model.tree.frames);
    call_trace_free(&model.trace);
}

TEST(calls_that_push_their_return_address)
{
    follow_random_moves(false);
}

TEST(calls_with_a_link_register)
{
    follow_random_moves(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(calls_that_push_their_return_address),
                                       cmocka_unit_test(calls_with_a_link_register)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
