#include "format/etl/methods.h"

#include "base/map.h"
#include "base/text.h"

static const uint8_t clr[] = GUID_OF(0xe13c0d23, 0xccbc, 0x4e12, 0x931b, 0xd9cc2eee27e4);
static const uint8_t clr_rundown[] = GUID_OF(0xa669021c, 0xc450, 0x4609, 0xa035, 0x5af59af4df18);
static const uint8_t jscript[] = GUID_OF(0x57277741, 0x3638, 0x4a4b, 0xbdba, 0x0ac6e45da56c);

enum { CLR_JITTED = 0x8, CLR_HELPER = 0x10, CLR_TIER_SHIFT = 7, CLR_TIER_MASK = 7 };

// Our library marks its events with this context. Their flags then hold the tier, and say that the
// code has moved and is still the method with that id.
enum { LIBRARY_CONTEXT = 0x4A695445, LIBRARY_TIER_MASK = 0xff, LIBRARY_MOVED = 0x8000 };

static void add_method(struct etl_methods *methods, const struct etl_event *event,
                       enum load_event_kind kind, uint64_t address, uint64_t size,
                       struct etl_method method)
{
    size += !size && kind == SEEN_UNLOADING; // An unload need only say where.
    if (event->payload.failed || !size || size > UINT32_MAX || address > UINT64_MAX - size)
        return;
    vec_push(&methods->load_events, (struct load_event){event->pid, address, size,
                                                        session_ns(methods->session, event->ticks),
                                                        hash_pair((uintptr_t)method.name, size),
                                                        (uint32_t)methods->methods.count, kind});
    vec_push(&methods->methods, method);
}

static void add_origin(struct etl_methods *methods, const struct etl_event *event, uint64_t key,
                       const char *name)
{
    if (!event->payload.failed)
        vec_push(
            &methods->origins,
            (struct history_entry){key, session_ns(methods->session, event->ticks), .text = name});
}

// method:u64 module:u64 address:u64 size:u32 token:u32 flags:u32 class:wstr name:wstr
// signature:wstr ...
static void take_clr_method(struct etl_methods *methods, struct etl_event *event,
                            enum load_event_kind kind)
{
    struct cursor *c = &event->payload;
    struct string_pool *strings = &methods->log->strings;
    cursor_u64(c);
    struct etl_method method = {.origin = hash_pair(event->pid, cursor_u64(c))};
    uint64_t address = cursor_u64(c), size = cursor_u32(c);
    cursor_u32(c);
    method.clr_flags = cursor_u32(c);
    method.class_name = take_wide_string(c, strings);
    method.name = take_wide_string(c, strings);
    method.signature = take_wide_string(c, strings);
    add_method(methods, event, kind, address, size, method);
}

// module:u64 assembly:u64 flags:u32 u32 path:wstr ...
static void take_clr_module(struct etl_methods *methods, struct etl_event *event,
                            enum load_event_kind kind)
{
    (void)kind;
    struct cursor *c = &event->payload;
    uint64_t key = hash_pair(event->pid, cursor_u64(c));
    cursor_take(c, 16);
    const char *name = path_basename(take_wide_string(c, &methods->log->strings));
    bool has_extension = ends_with(name, ".dll") || ends_with(name, ".exe");
    size_t length = strlen(name) - (has_extension ? strlen(".dll") : 0);
    add_origin(methods, event, key, pool_slice(&methods->log->strings, name, length));
}

static uint64_t script_key(const struct etl_event *event, uint64_t context, uint64_t source)
{
    return hash_pair(hash_pair(event->pid, context), source);
}

// context:pointer address:pointer size:u64 id:u32 flags:u16 range:u16 source:u64 line:u32
// column:u32 name:wstr
static void take_script_method(struct etl_methods *methods, struct etl_event *event,
                               enum load_event_kind kind)
{
    struct cursor *c = &event->payload;
    uint64_t context = take_pointer(event), address = take_pointer(event), size = cursor_u64(c);
    uint32_t id = cursor_u32(c), flags = cursor_u16(c);
    cursor_u16(c);
    struct etl_method method = {.origin = script_key(event, context, cursor_u64(c))};
    if (context == LIBRARY_CONTEXT) {
        method.library_id = key_of_pair(event->pid, id);
        method.has_moved = flags & LIBRARY_MOVED;
        method.tier =
            (flags & LIBRARY_TIER_MASK) <= TIER_REGEXP ? flags & LIBRARY_TIER_MASK : TIER_JIT;
    }
    method.line = cursor_u32(c);
    method.column = cursor_u32(c);
    method.name = take_wide_string(c, &methods->log->strings);
    add_method(methods, event, kind, address, size, method);
}

// source:u64 context:pointer flags:u32 url:wstr
static void take_script(struct etl_methods *methods, struct etl_event *event,
                        enum load_event_kind kind)
{
    (void)kind;
    struct cursor *c = &event->payload;
    uint64_t source = cursor_u64(c), context = take_pointer(event);
    cursor_u32(c);
    add_origin(methods, event, script_key(event, context, source),
               take_wide_string(c, &methods->log->strings));
}

static const struct {
    const uint8_t *provider;
    void (*take)(struct etl_methods *methods, struct etl_event *event, enum load_event_kind kind);
    uint16_t id;
    enum load_event_kind kind;
} readers[] = {
    {clr, take_clr_method, 143, SEEN_LOADING},
    {clr, take_clr_method, 144, SEEN_UNLOADING},
    {clr, take_clr_module, 152, SEEN_LOADING},
    {clr, take_clr_module, 153, SEEN_UNLOADING},
    {clr_rundown, take_clr_method, 143, SEEN_PRESENT},
    {clr_rundown, take_clr_method, 144, SEEN_PRESENT},
    {clr_rundown, take_clr_module, 153, SEEN_PRESENT},
    {clr_rundown, take_clr_module, 154, SEEN_PRESENT},
    {jscript, take_script_method, 5, SEEN_PRESENT},
    {jscript, take_script_method, 6, SEEN_PRESENT},
    {jscript, take_script_method, 9, SEEN_LOADING},
    {jscript, take_script_method, 10, SEEN_UNLOADING},
    {jscript, take_script, 39, SEEN_PRESENT},
    {jscript, take_script, 40, SEEN_PRESENT},
    {jscript, take_script, 41, SEEN_LOADING},
};

bool methods_take(struct etl_methods *methods, struct etl_event *event)
{
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (event->id == readers[i].id && is_from(event, readers[i].provider))
            readers[i].take(methods, event, readers[i].kind);
    return is_from(event, clr) || is_from(event, clr_rundown) || is_from(event, jscript);
}

// RETURN_TYPE " [" ASSEMBLY "] " CLASS "::" METHOD "(" ARGUMENTS ")[" TIER "]", as in the CLR's
// own maps. An event's signature is RETURN_TYPE "  (" ARGUMENTS ")".
static const char *clr_name(const struct etl_method *method, struct arena *arena)
{
    static const char *const tiers[CLR_TIER_MASK + 1] = {"",
                                                         "[MinOptJitted]",
                                                         "[Optimized]",
                                                         "[QuickJitted]",
                                                         "[OptimizedTier1]",
                                                         "[OptimizedTier1OSR]",
                                                         "[InstrumentedTier]",
                                                         "[InstrumentedTierOptimized]"};
    const char *gap = strstr(method->signature, "  (");
    AUTO_FREE char *name =
        method->clr_flags & CLR_HELPER
            ? xasprintf("stub<%s>", method->name)
            : xasprintf("%.*s [%s] %s::%s%s%s", gap ? (int)(gap - method->signature) : 0,
                        method->signature, method->origin_name ? method->origin_name : "?",
                        method->class_name, method->name, gap ? gap + 2 : "()",
                        method->clr_flags & CLR_JITTED
                            ? tiers[method->clr_flags >> CLR_TIER_SHIFT & CLR_TIER_MASK]
                            : "[PreJIT]");
    return arena_text(arena, name, strlen(name));
}

static bool describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    (void)source;
    (void)parts;
    const struct etl_method *method = (const struct etl_method *)(uintptr_t)load->key;
    *ret =
        (struct code_details){.raw_name = method->name, .size = load->size, .tier = method->tier};
    if (method->class_name) {
        ret->raw_name = clr_name(method, arena);
    } else if (method->origin_name && *method->origin_name) {
        bool has_line = method->line != UINT32_MAX && method->column != UINT32_MAX;
        ret->function = (struct function_name){.file = method->origin_name,
                                               .line = has_line ? method->line : 0,
                                               .column = has_line ? method->column : 0};
    }
    return true;
}

static void destroy(struct code_source *source)
{
    free(source);
}

// A load's key is the address of a copy of its method.
static struct code_event load_of(struct etl_methods *methods, const struct load_event *seen)
{
    struct etl_method method = methods->methods.items[seen->item];
    const struct history_entry *first =
        history_until(&methods->library_loads, method.library_id, seen->time_ns);
    if (method.has_moved && first)
        method = methods->methods.items[first->number];
    const struct history_entry *origin =
        history_near(&methods->origins, method.origin, seen->time_ns);
    method.origin_name = origin ? origin->text : NULL;
    return (struct code_event){
        .time_ns = seen->since_ns,
        .address = seen->address,
        .key = (uintptr_t)arena_copy(&methods->log->arena, &method, sizeof method),
        .size = (uint32_t)seen->size,
        .change = CODE_LOAD};
}

static void add_source(struct etl_methods *methods, const struct load_event *first,
                       const struct load_event *end, const char *path)
{
    static const struct code_source_ops ops = {.describe = describe, .destroy = destroy};
    struct code_source *source = xmalloc(sizeof *source);
    *source = (struct code_source){.ops = &ops,
                                   .path = path,
                                   .pid = (uint32_t)first->pid,
                                   .process_time_ns = UINT64_MAX,
                                   .complete_until_ns = UINT64_MAX};
    // Ends come first, since the next method may begin at the same time.
    for (const struct load_event *seen = first; seen < end; seen++)
        if (seen->kind == SEEN_UNLOADING)
            vec_push(&source->events,
                     (struct code_event){seen->time_ns, seen->address, .change = CODE_UNLOAD});
    for (const struct load_event *seen = first; seen < end; seen++)
        if (seen->is_first && (seen->kind != SEEN_UNLOADING || seen->size > 1))
            vec_push(&source->events, load_of(methods, seen));
    vec_push(&methods->log->code, source);
}

void methods_finish(struct etl_methods *methods, const struct etl_tasks *tasks, const char *path)
{
    vec_each (seen, &methods->load_events) {
        const struct etl_method *method = &methods->methods.items[seen->item];
        if (method->library_id && !method->has_moved && seen->kind == SEEN_LOADING)
            vec_push(
                &methods->library_loads,
                (struct history_entry){method->library_id, seen->time_ns, .number = seen->item});
    }
    history_sort(&methods->library_loads);
    history_sort(&methods->origins);
    lifetimes_settle(&methods->load_events, &tasks->process_starts);
    const struct load_event *all = methods->load_events.items;
    for (size_t first = 0, end = 0; first < methods->load_events.count; first = end) {
        while (end < methods->load_events.count && all[end].pid == all[first].pid)
            end++;
        add_source(methods, all + first, all + end, path);
    }
    vec_free(&methods->load_events);
    vec_free(&methods->methods);
    vec_free(&methods->origins);
    vec_free(&methods->library_loads);
}
