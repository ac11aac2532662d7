#include "format/jfr/stacks.h"

#include "agent/java_names.h"
#include "base/text.h"

// By this name the profile knows whose spelling the methods have.
#define JVM_LIBRARY "libjvm.so"

enum { ACC_NATIVE = 0x100 };

enum frame_type { UNTOLD, INTERPRETED, COMPILED, C1_COMPILED, INLINED, NATIVE, CPP, KERNEL };

static enum frame_type frame_type_of(struct jfr_stacks *stacks, struct jfr_value value)
{
    static const char *const names[] = {[INTERPRETED] = "Interpreted",
                                        [COMPILED] = "JIT compiled",
                                        [C1_COMPILED] = "C1 compiled",
                                        [INLINED] = "Inlined",
                                        [NATIVE] = "Native",
                                        [CPP] = "C++",
                                        [KERNEL] = "Kernel"};
    const char *name = jfr_text(stacks->chunk, value, &stacks->texts[0]);
    enum frame_type type = KERNEL;
    while (type && !text_equal(name, names[type]))
        type--;
    return type;
}

void jfr_stacks_begin(struct jfr_stacks *stacks)
{
    stacks->tells_c1 = false;
    stacks->stacks.count = stacks->methods.count = 0;
    const struct jfr_class *class = jfr_class_named(stacks->chunk, "jdk.types.FrameType");
    if (!class)
        return;
    struct jfr_field_layout key = {.type = (uint32_t)(class - stacks->chunk->classes.items),
                                   .is_key = true};
    vec_each (entry, &class->constants.entries)
        stacks->tells_c1 |=
            frame_type_of(stacks, (struct jfr_value){&key, entry->key}) == C1_COMPILED;
}

// A hidden class ends in its address, as "+0x", ".0x" or "/0x", and perhaps a hash code. It is left
// out, as it is of a recording's names.
static size_t length_without_address(const char *class)
{
    enum { MIN_DIGITS = 8 };
    for (const char *at = class; (at = strstr(at, "0x")); at++)
        if (at > class && strchr("+./", at[-1]) && strspn(at + 2, "0123456789abcdef") >= MIN_DIGITS)
            return (size_t)(at - 1 - class);
    return strlen(class);
}

static const char *import_string(struct jfr_stacks *stacks, const char *text)
{
    return text ? import_text(stacks->importer, text, strlen(text)) : NULL;
}

// As a descriptor has it. The caller frees it.
static char *type_of_class(const char *class)
{
    int length = (int)MIN(length_without_address(class), MAX_NAME_BYTES);
    char *type = xasprintf(*class == '[' ? "%.*s" : "L%.*s;", length, class);
    for (char *dot = type; (dot = strchr(dot, '.'));)
        *dot = '/'; // Some writers spell a class as Java does.
    return type;
}

uint32_t jfr_object_type(struct jfr_stacks *stacks, struct jfr_value class)
{
    struct jfr_constant *constant = jfr_constant_of(stacks->chunk, class);
    if (!constant)
        return 0;
    if (constant->made > stacks->importer->log->object_types.count) {
        struct jfr_object object;
        jfr_follow(stacks->chunk, class, &object);
        const char *text = jfr_text(stacks->chunk, object.fields[FIELD_NAME], &stacks->texts[0]);
        AUTO_FREE char *type = type_of_class(text);
        AUTO_FREE char *name = java_type_name(type);
        constant->made = name && *name ? import_object_type(stacks->importer, name) : 0;
    }
    return constant->made;
}

static struct named_frame read_method(struct jfr_stacks *stacks, struct jfr_value value)
{
    struct jfr_chunk *chunk = stacks->chunk;
    struct jfr_object method, class;
    jfr_follow(chunk, value, &method);
    jfr_follow(chunk, method.fields[FIELD_TYPE], &class);
    const char *holder = jfr_text(chunk, class.fields[FIELD_NAME], &stacks->texts[0]);
    const char *name = jfr_text(chunk, method.fields[FIELD_NAME], &stacks->texts[1]);
    const char *descriptor = jfr_text(chunk, method.fields[FIELD_DESCRIPTOR], &stacks->texts[2]);
    // async-profiler gives native functions a library for a class, and a result of no class.
    if (!*name || *descriptor != '(' || ends_with(descriptor, ")L;"))
        return (struct named_frame){.symbol = import_string(stacks, name),
                                    .library = import_string(stacks, holder),
                                    .kind = FRAME_NATIVE};
    AUTO_FREE char *type = type_of_class(holder);
    AUTO_FREE char *whole_name = java_method_name(type, name, descriptor);
    return (struct named_frame){
        .symbol = import_string(stacks, whole_name ? whole_name : name),
        .library = import_string(stacks, JVM_LIBRARY),
        .kind = FRAME_JIT,
        .tier = method.fields[FIELD_MODIFIERS].number & ACC_NATIVE ? TIER_NATIVE : TIER_JIT};
}

static struct named_frame method_of(struct jfr_stacks *stacks, struct jfr_value value)
{
    struct jfr_constant *constant = jfr_constant_of(stacks->chunk, value);
    if (!constant)
        return read_method(stacks, value);
    if (constant->made >= stacks->methods.count) {
        constant->made = (uint32_t)stacks->methods.count;
        vec_push(&stacks->methods, read_method(stacks, value));
    }
    return stacks->methods.items[constant->made];
}

static void set_tier(struct jfr_stacks *stacks, struct named_frame *frame, enum frame_type type)
{
    const char *word = NULL;
    if (frame->kind != FRAME_JIT) {
        frame->kind = type == KERNEL ? FRAME_KERNEL : FRAME_NATIVE;
        frame->library = type == KERNEL ? NULL : frame->library;
    } else if (type == NATIVE || (frame->tier == TIER_NATIVE && type != INLINED)) {
        frame->tier = TIER_NATIVE;
        frame->states_activity = true;
        frame->activity = ACTIVITY_NATIVE;
    } else if (type == INTERPRETED) {
        frame->tier = TIER_INTERPRETER;
    } else if (type == C1_COMPILED) {
        frame->tier = TIER_BASELINE;
        word = "C1";
    } else if (type == COMPILED) {
        frame->tier = stacks->tells_c1 ? TIER_OPTIMIZED : TIER_JIT;
        word = stacks->tells_c1 ? "C2" : "C1 or C2";
    }
    frame->tier_word = import_string(stacks, word);
}

static void read_frames(struct jfr_stacks *stacks, struct jfr_value array)
{
    struct jfr_chunk *chunk = stacks->chunk;
    stacks->frames.count = 0;
    if (!array.layout || !array.layout->is_array || array.layout->is_key ||
        array.layout->type == NO_ID)
        return;
    struct cursor c = chunk->bytes;
    c.pos = array.at;
    struct jfr_object object;
    while (stacks->frames.count < MIN(array.number, CHAIN_MAX_WORDS) &&
           jfr_read_object(chunk, &chunk->classes.items[array.layout->type], &c, &object)) {
        enum frame_type type = frame_type_of(stacks, object.fields[FIELD_TYPE]);
        struct named_frame frame = method_of(stacks, object.fields[FIELD_METHOD]);
        set_tier(stacks, &frame, type);
        uint64_t line = object.fields[FIELD_LINE].number;
        frame.line = line <= INT32_MAX ? (uint32_t)line : 0;
        frame.is_inlined = type == INLINED;
        vec_push(&stacks->frames, frame);
    }
}

// The frames are leaf first. Inlined ones make one location with the next that is not.
static struct jfr_stack read_stack(struct jfr_stacks *stacks, struct jfr_value value)
{
    struct jfr_object trace;
    jfr_follow(stacks->chunk, value, &trace);
    read_frames(stacks, trace.fields[FIELD_FRAMES]);
    if (!stacks->frames.count)
        return (struct jfr_stack){
            import_call(stacks->importer, import_unknown_frame(stacks->importer), 0)};
    bool is_cut = trace.fields[FIELD_TRUNCATED].number ||
                  trace.fields[FIELD_FRAMES].number > stacks->frames.count;
    struct jfr_stack stack = {.end = is_cut ? WALK_TOO_DEEP : WALK_COMPLETE};
    struct named_frame *frames = stacks->frames.items;
    for (size_t i = stacks->frames.count, depth = 0, outer = NO_ID; i--;) {
        frames[i].outer = (uint32_t)outer;
        outer = import_frame(stacks->importer, &frames[i]);
        if (i && frames[i - 1].is_inlined && frames[i - 1].kind == FRAME_JIT &&
            frames[i].kind == FRAME_JIT && ++depth < MAX_INLINE_DEPTH)
            continue;
        stack.call = import_call(stacks->importer, (uint32_t)outer, stack.call);
        outer = NO_ID;
        depth = 0;
    }
    return stack;
}

void jfr_set_stack(struct jfr_stacks *stacks, struct jfr_value trace, struct spooled_sample *ret)
{
    struct jfr_constant *constant = jfr_constant_of(stacks->chunk, trace);
    bool is_known = constant && constant->made < stacks->stacks.count;
    struct jfr_stack stack =
        is_known ? stacks->stacks.items[constant->made] : read_stack(stacks, trace);
    if (constant && !is_known) {
        constant->made = (uint32_t)stacks->stacks.count;
        vec_push(&stacks->stacks, stack);
    }
    ret->call = stack.call;
    ret->end = stack.end;
}

void jfr_stacks_free(struct jfr_stacks *stacks)
{
    vec_free(&stacks->stacks);
    vec_free(&stacks->methods);
    vec_free(&stacks->frames);
    for (size_t i = 0; i < COUNT_OF(stacks->texts); i++)
        buffer_free(&stacks->texts[i]);
}
