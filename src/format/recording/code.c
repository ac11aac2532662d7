#include "format/recording/code.h"

#include "base/arena_array.h"
#include "base/sort.h"

struct stored_source {
    struct code_source source;
    VEC(struct sort_entry) order; // of the events, until they are sorted
};

struct stored_details {
    size_t size;
    uint8_t bytes[];
};

static const char *optional_string(struct cursor *c)
{
    const char *text = cursor_string(c);
    return *text ? text : NULL;
}

// Indexes are stored plus one, so that NO_ID is 0.
static uint32_t read_index(struct cursor *c, uint32_t limit)
{
    uint32_t index = (uint32_t)cursor_varint(c) - 1;
    c->failed |= index != NO_ID && index >= limit;
    return index;
}

// function = name signature file line column
static void encode_function(const struct function_name *function, struct buffer *ret)
{
    buffer_string(ret, function->name);
    buffer_string(ret, function->signature);
    buffer_string(ret, function->file);
    buffer_varint(ret, function->line);
    buffer_varint(ret, function->column);
}

static struct function_name decode_function(struct cursor *c)
{
    struct function_name function = {.name = cursor_string(c)};
    function.signature = optional_string(c);
    function.file = optional_string(c);
    function.line = (uint32_t)cursor_varint(c);
    function.column = (uint32_t)cursor_varint(c);
    return function;
}

// count (function call_file call_line caller+1)*
// count (offset_step line column inlined+1 is_new_file:u8 [file])*
static void encode_positions(const struct code_details *details, struct buffer *ret)
{
    buffer_varint(ret, details->inline_count);
    for (uint32_t i = 0; i < details->inline_count; i++) {
        const struct inlined_call *call = &details->inlines[i];
        encode_function(&call->function, ret);
        buffer_string(ret, call->call_file);
        buffer_varint(ret, call->call_line);
        buffer_varint(ret, (uint32_t)(call->caller + 1));
    }
    buffer_varint(ret, details->position_count);
    struct code_position previous = {0};
    for (uint32_t i = 0; i < details->position_count; i++) {
        struct code_position position = details->positions[i];
        buffer_varint(ret, (uint32_t)(position.offset - previous.offset));
        buffer_varint(ret, position.line);
        buffer_varint(ret, position.column);
        buffer_varint(ret, (uint32_t)(position.inlined + 1));
        buffer_u8(ret, position.file != previous.file);
        if (position.file != previous.file)
            buffer_string(ret, position.file);
        previous = position;
    }
}

// A count of items that each take at least `smallest_bytes`.
static uint32_t read_count(struct cursor *c, size_t smallest_bytes)
{
    uint64_t count = cursor_varint(c);
    c->failed |= count > cursor_left(c) / smallest_bytes;
    return c->failed ? 0 : (uint32_t)count;
}

static void decode_positions(struct cursor *c, struct arena *arena, struct code_details *ret)
{
    ret->inline_count = read_count(c, 8);
    ret->inlines = arena_array(arena, ret->inline_count, sizeof *ret->inlines);
    for (uint32_t i = 0; i < ret->inline_count; i++) {
        struct inlined_call *call = &ret->inlines[i];
        *call = (struct inlined_call){.function = decode_function(c)};
        call->call_file = optional_string(c);
        call->call_line = (uint32_t)cursor_varint(c);
        call->caller = read_index(c, i);
    }
    ret->position_count = read_count(c, 5);
    ret->positions = arena_array(arena, ret->position_count, sizeof *ret->positions);
    struct code_position position = {0};
    for (uint32_t i = 0; i < ret->position_count; i++) {
        position.offset += (uint32_t)cursor_varint(c);
        position.line = (uint32_t)cursor_varint(c);
        position.column = (uint32_t)cursor_varint(c);
        position.inlined = read_index(c, ret->inline_count);
        if (cursor_u8(c))
            position.file = optional_string(c);
        ret->positions[i] = position;
    }
}

// event = pid process_time timing complete_until serial time uncertain_ms address size
// details = raw_name architecture tier tier_word function byte_count bytes positions [1:u8]
void stored_code_encode(const struct stored_code_event *stored, const struct code_details *details,
                        struct buffer *ret)
{
    const struct code_event *event = &stored->event;
    const uint64_t numbers[] = {
        stored->pid,    stored->process_time_ns, stored->timing,      stored->complete_until_ns,
        stored->serial, event->time_ns,          event->uncertain_ms, event->address,
        event->size};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_varint(ret, numbers[i]);
    if (!details)
        return;
    buffer_string(ret, details->raw_name);
    buffer_varint(ret, details->architecture);
    buffer_varint(ret, details->tier);
    buffer_string(ret, details->tier_word);
    encode_function(&details->function, ret);
    uint32_t byte_count = details->bytes ? MIN(details->size, event->size) : 0;
    buffer_varint(ret, byte_count);
    buffer_bytes(ret, details->bytes, byte_count);
    encode_positions(details, ret);
    if (details->awaits_source_map)
        buffer_u8(ret, 1);
}

static bool describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    (void)source;
    const struct stored_details *stored = (const struct stored_details *)(uintptr_t)load->key;
    struct cursor c = cursor_over(stored->bytes, stored->size, false);
    *ret =
        (struct code_details){.raw_name = cursor_string(&c), .size = load->size, .is_final = true};
    uint64_t architecture = cursor_varint(&c), tier = cursor_varint(&c);
    ret->architecture = architecture < ARCH_COUNT ? architecture : ARCH_UNKNOWN;
    ret->tier = tier < TIER_COUNT ? tier : TIER_JIT;
    ret->tier_word = optional_string(&c);
    ret->function = decode_function(&c);
    struct cursor bytes = cursor_slice(&c, cursor_varint(&c));
    if (bytes.end && bytes.end <= load->size) {
        ret->bytes = bytes.data;
        ret->size = (uint32_t)bytes.end;
    }
    ret->awaits_source_map =
        !c.failed && stored->bytes[stored->size - 1] == 1; // Positions end in 0.
    if (parts & CODE_POSITIONS)
        decode_positions(&c, arena, ret);
    return !c.failed;
}

static void destroy(struct code_source *source)
{
    vec_free(&((struct stored_source *)source)->order);
    free(source);
}

static struct stored_source *source_for(struct stored_code_reader *reader,
                                        const struct stored_code_event *stored, const char *path,
                                        struct event_log *log)
{
    static const struct code_source_ops ops = {.describe = describe, .destroy = destroy};
    uint64_t hash = hash_pair(stored->process_time_ns, key_of_pair(stored->pid, stored->timing));
    index_each (id, &reader->index, hash) {
        const struct code_source *known = &reader->sources.items[id]->source;
        if (known->pid == stored->pid && known->timing == stored->timing &&
            known->process_time_ns == stored->process_time_ns)
            return reader->sources.items[id];
    }
    struct stored_source *added = xcalloc(1, sizeof *added);
    added->source = (struct code_source){.ops = &ops,
                                         .path = path,
                                         .pid = stored->pid,
                                         .process_time_ns = stored->process_time_ns,
                                         .timing = stored->timing};
    index_add(&reader->index, hash, (uint32_t)reader->sources.count);
    vec_push(&reader->sources, added);
    vec_push(&log->code, &added->source);
    return added;
}

bool stored_code_read(struct stored_code_reader *reader, struct cursor payload,
                      enum code_change change, const char *path, struct event_log *log)
{
    struct cursor *c = &payload;
    struct stored_code_event stored = {.pid = (uint32_t)cursor_varint(c), .event.change = change};
    stored.process_time_ns = cursor_varint(c);
    uint64_t timing = cursor_varint(c);
    stored.complete_until_ns = cursor_varint(c);
    stored.serial = (uint32_t)cursor_varint(c);
    stored.event.time_ns = cursor_varint(c);
    stored.event.uncertain_ms = cursor_varint(c) & UNCERTAIN_FOR_EVER;
    stored.event.address = cursor_varint(c);
    stored.event.size = (uint32_t)cursor_varint(c);
    if (c->failed || timing >= TIMING_COUNT)
        return false;
    stored.timing = timing;

    if (change == CODE_LOAD) {
        size_t size = cursor_left(c);
        struct stored_details *details = arena_alloc(&log->arena, sizeof *details + size);
        details->size = size;
        memcpy(details->bytes, c->data + c->pos, size);
        stored.event.key = (uintptr_t)details;
    }
    struct stored_source *owner = source_for(reader, &stored, path, log);
    owner->source.complete_until_ns =
        MAX(owner->source.complete_until_ns, stored.complete_until_ns);
    vec_push(&owner->source.events, stored.event);
    uint64_t key = (uint64_t)stored.serial * 2 + (change == CODE_UNLOAD);
    vec_push(&owner->order, (struct sort_entry){key, (uint32_t)owner->order.count});
    return true;
}

// Code is stored as it is sampled. In order of serial, events of equal time are as they first came.
void stored_code_finish(struct stored_code_reader *reader)
{
    vec_each (each, &reader->sources) {
        struct stored_source *stored = *each;
        sort_by_key(stored->order.items, stored->order.count);
        sort_apply(stored->source.events.items, sizeof(struct code_event), stored->order.items,
                   stored->order.count);
        vec_free(&stored->order);
    }
    vec_free(&reader->sources);
    index_free(&reader->index);
}
