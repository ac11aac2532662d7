#include "analysis/tiers/megamorphic.h"

#include "base/sort.h"
#include "runtime/runtimes.h"

// For each function, whether it is such a stub. NULL if none is.
static bool *find_stubs(const struct profile *profile)
{
    bool *is_stub = NULL;
    for (runtime_list runtime = runtimes; profile->has_runtime && *runtime; runtime++)
        for (size_t id = 0; *(*runtime)->megamorphic_stubs && id < profile->functions.count; id++) {
            if (!matches_any((*runtime)->megamorphic_stubs, profile->functions.items[id].name))
                continue;
            is_stub = is_stub ? is_stub : xcalloc(profile->functions.count, sizeof *is_stub);
            is_stub[id] = true;
        }
    return is_stub;
}

static void find_calls(struct megamorphic_report *report, const bool *is_stub)
{
    const struct profile *profile = report->profile;
    CLEANUP(id_map_free) struct id_map ids = {0};
    vec_each (sample, &profile->tables.samples) {
        const struct stack *stack = &profile->tables.stacks.items[sample->stack];
        uint32_t stub = NO_ID, depth = 0;
        for (; depth < stack->count; depth++) {
            const struct location *location = stack_location(profile, stack, depth);
            if (is_stub[outermost_function(profile, location)])
                stub = outermost_function(profile, location);
            else if (location->is_program)
                break;
        }
        if (stub == NO_ID)
            continue;
        amount_add(&report->all, sample);
        if (depth == stack->count)
            continue;
        struct megamorphic_call call = {stack_location_id(profile, stack, depth), stub};
        uint32_t id = id_map_number(&ids, key_of_pair(call.location, stub));
        if (id == report->calls.count)
            vec_push(&report->calls, call);
        amount_add(&report->calls.items[id].amount, sample);
    }
}

// Few locations need their lines here, so those are read from their code.
static struct megamorphic_line line_of(struct megamorphic_report *report,
                                       const struct megamorphic_call *call)
{
    const struct profile *profile = report->profile;
    const struct location *location = &profile->tables.locations.items[call->location];
    const struct frame *frame = &profile->frames.items[location->first_frame];
    struct megamorphic_line line = {.function = profile->functions.items[frame->function].name,
                                    .signature =
                                        profile->functions.items[frame->function].signature,
                                    .file = frame->file,
                                    .line = frame->line,
                                    .stub = profile->functions.items[call->stub].name};
    struct space *space = profile->replay.space;
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details code;
    if (location->is_in_code &&
        space_describe(space, location->code, CODE_POSITIONS, &arena, &code)) {
        const struct code_position *place =
            code_position_at(&code, location->address - space_code(space, location->code).address);
        if (place && place->line) {
            line.file = place->file;
            line.line = place->line;
            const struct function_name *function =
                place->inlined == NO_ID ? &code.function : &code.inlines[place->inlined].function;
            line.function = function->name;
            line.signature = function->signature;
        }
    }
    line.file = line.file && line.line ? pool_text(&report->strings, line.file) : NULL;
    line.function = pool_text(&report->strings, line.function);
    line.signature = pool_text(&report->strings, line.signature);
    return line;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct megamorphic_line *a = left, *b = right;
    int order = COMPARE(b->amount.weight, a->amount.weight);
    order = order ? order : strcmp(a->function, b->function);
    order = order ? order : COMPARE(a->line, b->line);
    return order ? order : strcmp(a->stub, b->stub);
}

void megamorphic_report_init(struct megamorphic_report *report, const struct profile *profile)
{
    *report = (struct megamorphic_report){.profile = profile};
    AUTO_FREE bool *is_stub = find_stubs(profile);
    if (is_stub)
        find_calls(report, is_stub);
}

void megamorphic_find_lines(struct megamorphic_report *report)
{
    CLEANUP(id_map_free) struct id_map ids = {0};
    vec_each (call, &report->calls) {
        struct megamorphic_line line = line_of(report, call);
        // A line that is inlined in many functions is still one line.
        uint64_t place =
            hash_pair(hash_pair((uintptr_t)line.file, line.line), (uintptr_t)line.function);
        uint32_t id = id_map_number(&ids, hash_pair(place, (uintptr_t)line.stub));
        if (id == report->lines.count)
            vec_push(&report->lines, line);
        amount_join(&report->lines.items[id].amount, call->amount);
    }
    vec_sort(&report->lines, heaviest_first);
}

void megamorphic_report_free(struct megamorphic_report *report)
{
    vec_free(&report->calls);
    vec_free(&report->lines);
    pool_free(&report->strings);
}
