// Markers as TraceLogging events, and code as the JScript method events that Windows' profilers
// know from V8. docs/file-format.md lists the fields.
#ifdef _WIN32

#include "listener.h"
#include "session.h"

#include <windows.h>

#include <evntprov.h>

enum { CHANNEL_TRACELOGGING = 11, LEVEL_INFORMATION = 4, KEYWORD_JSCRIPT_RUNTIME = 1 };
enum { DATA_PAYLOAD, DATA_METADATA, DATA_TRAITS, INFO_SET_TRAITS = 2 };
enum { METHOD_LOAD = 9, METHOD_UNLOAD = 10, OPCODE_LOAD = 10, OPCODE_UNLOAD = 11, TASK_METHOD = 1 };
enum { LIBRARY_CONTEXT = 0x4A695445, METHOD_HAS_MOVED = 0x8000 };
enum { MAX_PIECES = 8 + 2 * JITSIGHT_MAX_FIELDS, STATIC_METADATA_BYTES = 192 };

// TraceLogging's in-types, with the out-type in the high byte where there is one.
enum field_type {
    TYPE_WIDE_TEXT = 1,
    TYPE_U8 = 4,
    TYPE_U16 = 6,
    TYPE_U32 = 8,
    TYPE_I64 = 9,
    TYPE_U64 = 10,
    TYPE_DOUBLE = 12,
    TYPE_POINTER = sizeof(void *) == 8 ? 21 : 20,
    TYPE_BOOLEAN = TYPE_U8 | 3 << 8,
    TYPE_UTF8 = 2 | 35 << 8,
};

struct provider {
    GUID guid;
    const char *name;
    REGHANDLE handle;
    struct encoder traits;
};

// The first GUID is the hash of its name, so tools can find it as *Jitsight.Markers.
static struct provider markers = {
    {0x0d1ac7e3, 0x1054, 0x5691, {0x7f, 0x2f, 0xe5, 0x45, 0x48, 0xee, 0x73, 0xf8}},
    "Jitsight.Markers"};
static struct provider methods = {
    {0x57277741, 0x3638, 0x4a4b, {0xbd, 0xba, 0x0a, 0xc6, 0xe4, 0x5d, 0xa5, 0x6c}},
    "Jitsight.Code"};
static struct encoder generic_metadata, load_metadata, unload_metadata;
static _Atomic bool is_open;

static void put_field(struct encoder *out, const char *name, enum field_type type)
{
    enum { HAS_OUT_TYPE = 0x80 };
    uint8_t types[] = {(uint8_t)(type >> 8 ? type | HAS_OUT_TYPE : type), (uint8_t)(type >> 8)};
    put_text(out, name);
    put_bytes(out, types, type >> 8 ? 2 : 1);
}

static void set_size(struct encoder *out)
{
    uint16_t size = (uint16_t)out->size;
    set_bytes(out, 0, &size, sizeof size);
}

// metadata = size:u16 tag:u8 name:str (name:str in_type:u8 [out_type:u8])*
static void begin_metadata(struct encoder *out, const char *name)
{
    put_bytes(out, "\0\0", 3);
    put_text(out, name);
}

// The first fields are named as Firefox names them.
void jitsight_listener_put_metadata(struct encoder *out, const struct jitsight_schema *schema)
{
    static const enum field_type types[] = {TYPE_I64, TYPE_U64, TYPE_DOUBLE, TYPE_BOOLEAN,
                                            TYPE_UTF8};
    begin_metadata(out, schema->name);
    put_field(out, "StartTime", TYPE_U64);
    put_field(out, "EndTime", TYPE_U64);
    put_field(out, "Phase", TYPE_U8);
    if (schema->flags & JITSIGHT_SCHEMA_STORE_NAME)
        put_field(out, "MarkerName", TYPE_UTF8);
    put_field(out, "MarkerCategory", TYPE_UTF8);
    for (size_t i = 0; i < schema->field_count; i++)
        put_field(out, schema->fields[i].name, types[schema->fields[i].type]);
    set_size(out);
}

static void put_method_metadata(struct encoder *out, const char *name)
{
    begin_metadata(out, name);
    put_field(out, "ScriptContextID", TYPE_POINTER);
    put_field(out, "MethodStartAddress", TYPE_POINTER);
    put_field(out, "MethodSize", TYPE_U64);
    put_field(out, "MethodID", TYPE_U32);
    put_field(out, "MethodFlags", TYPE_U16);
    put_field(out, "MethodAddressRangeID", TYPE_U16);
    put_field(out, "SourceID", TYPE_U64);
    put_field(out, "Line", TYPE_U32);
    put_field(out, "Column", TYPE_U32);
    put_field(out, "MethodName", TYPE_WIDE_TEXT);
    set_size(out);
}

// Setting the traits also tells Windows that the first two pieces of each event are typed.
// traits = size:u16 name:str
static void register_provider(struct provider *provider)
{
    put_bytes(&provider->traits, "\0", 2);
    put_text(&provider->traits, provider->name);
    set_size(&provider->traits);
    if (EventRegister(&provider->guid, NULL, NULL, &provider->handle) == ERROR_SUCCESS)
        EventSetInformation(provider->handle, (EVENT_INFO_CLASS)INFO_SET_TRAITS,
                            provider->traits.data, (ULONG)provider->traits.size);
}

static BOOL CALLBACK register_once(INIT_ONCE *once, void *argument, void **result)
{
    (void)once;
    (void)argument;
    (void)result;
    struct encoder *const parts[] = {&markers.traits, &methods.traits, &generic_metadata,
                                     &load_metadata, &unload_metadata};
    static uint8_t room[ARRAYSIZE(parts)][STATIC_METADATA_BYTES];
    for (size_t i = 0; i < ARRAYSIZE(parts); i++)
        *parts[i] = (struct encoder){room[i], sizeof room[i]};
    jitsight_listener_put_metadata(
        &generic_metadata,
        &(struct jitsight_schema){.name = "SimpleMarker", .flags = JITSIGHT_SCHEMA_STORE_NAME});
    put_method_metadata(&load_metadata, "MethodLoad");
    put_method_metadata(&unload_metadata, "MethodUnload");
    register_provider(&markers);
    register_provider(&methods);
    return TRUE;
}

void jitsight_listener_open(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, register_once, NULL, NULL);
    is_open = true;
}

// The providers stay registered, since other threads may be writing.
void jitsight_listener_close(void)
{
    is_open = false;
}

__attribute__((destructor)) static void unregister(void)
{
    is_open = false;
    if (markers.handle)
        EventUnregister(markers.handle);
    if (methods.handle)
        EventUnregister(methods.handle);
}

bool jitsight_listener_wants_code(void)
{
    return is_open &&
           EventProviderEnabled(methods.handle, LEVEL_INFORMATION, KEYWORD_JSCRIPT_RUNTIME);
}

bool jitsight_listener_wants_markers(uint64_t keyword)
{
    return is_open && EventProviderEnabled(markers.handle, LEVEL_INFORMATION, keyword);
}

// Windows gathers an event from its pieces, so nothing is copied here.
struct event {
    const struct provider *provider;
    EVENT_DATA_DESCRIPTOR pieces[MAX_PIECES];
    ULONG count;
};

static void add_piece(struct event *event, const void *data, size_t size, ULONG type)
{
    event->pieces[event->count++] = (EVENT_DATA_DESCRIPTOR){(uintptr_t)data, (ULONG)size, type};
}

static void begin_event(struct event *event, const struct provider *provider, const void *metadata,
                        size_t metadata_size)
{
    event->provider = provider;
    event->count = 0;
    add_piece(event, provider->traits.data, provider->traits.size, DATA_TRAITS);
    add_piece(event, metadata, metadata_size, DATA_METADATA);
}

static void add_text(struct event *event, const char *text)
{
    size_t length = kept_length(text);
    if (length)
        add_piece(event, text, length, DATA_PAYLOAD);
    add_piece(event, "", 1, DATA_PAYLOAD);
}

static bool write_event(struct event *event, EVENT_DESCRIPTOR descriptor)
{
    descriptor.Channel = CHANNEL_TRACELOGGING;
    descriptor.Level = LEVEL_INFORMATION;
    ULONG status = EventWriteTransfer(event->provider->handle, &descriptor, NULL, NULL,
                                      event->count, event->pieces);
    if (status != ERROR_SUCCESS)
        jitsight_session.error = ENOBUFS;
    return status == ERROR_SUCCESS;
}

void jitsight_listener_mark(const struct schema *schema, const struct marker *marker)
{
    struct event event;
    if (marker->schema_id == JITSIGHT_SCHEMA_GENERIC)
        begin_event(&event, &markers, generic_metadata.data, generic_metadata.size);
    else
        begin_event(&event, &markers, schema->body + schema->body_size, schema->metadata_size);
    uint8_t phase = marker->kind == KIND_SPAN, fixed[2 * sizeof(uint64_t) + sizeof phase];
    struct encoder out = {fixed, sizeof fixed};
    put_u64(&out, marker->start);
    put_u64(&out, marker->end);
    put_bytes(&out, &phase, sizeof phase);
    add_piece(&event, fixed, sizeof fixed, DATA_PAYLOAD);
    if (schema->stores_name)
        add_text(&event, marker->name);
    add_text(&event, marker->category);
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const union jitsight_value *value = &marker->values[i];
        if (schema->types[i] == JITSIGHT_FIELD_TEXT)
            add_text(&event, value->text);
        else
            add_piece(&event, value, schema->types[i] == JITSIGHT_FIELD_BOOLEAN ? 1 : 8,
                      DATA_PAYLOAD);
    }
    write_event(&event, (EVENT_DESCRIPTOR){.Keyword = schema->keyword});
}

struct method {
    const void *address;
    size_t size;
    uint64_t id;
    uint16_t flags;
    const char *name; // NULL for an unload
};

static bool write_method(struct method method)
{
    uint8_t fixed[2 * sizeof(uintptr_t) + 32];
    struct encoder out = {fixed, sizeof fixed};
    uintptr_t context = LIBRARY_CONTEXT;
    put_bytes(&out, &context, sizeof context);
    put_bytes(&out, &method.address, sizeof method.address);
    put_u64(&out, method.size);
    put_u32(&out, (uint32_t)method.id);
    put_u32(&out, method.flags); // and range 0
    put_u64(&out, 0);            // source
    put_u64(&out, 0);            // line and column

    wchar_t name[JITSIGHT_MAX_TEXT_BYTES + 1];
    int length = (int)kept_length(method.name);
    if (length)
        length =
            MultiByteToWideChar(CP_UTF8, 0, method.name, length, name, JITSIGHT_MAX_TEXT_BYTES);
    name[length] = 0;

    const struct encoder *metadata = method.name ? &load_metadata : &unload_metadata;
    struct event event;
    begin_event(&event, &methods, metadata->data, metadata->size);
    add_piece(&event, fixed, sizeof fixed, DATA_PAYLOAD);
    add_piece(&event, name, ((size_t)length + 1) * sizeof *name, DATA_PAYLOAD);
    return write_event(&event,
                       (EVENT_DESCRIPTOR){.Id = method.name ? METHOD_LOAD : METHOD_UNLOAD,
                                          .Opcode = method.name ? OPCODE_LOAD : OPCODE_UNLOAD,
                                          .Task = TASK_METHOD,
                                          .Keyword = KEYWORD_JSCRIPT_RUNTIME});
}

bool jitsight_listener_load(const struct jitsight_code *code, uint64_t id)
{
    return write_method((struct method){code->address, code->size, id, (uint8_t)code->tier,
                                        code->name ? code->name : ""});
}

// The library keeps no names, so a reader finds this one by the id.
void jitsight_listener_move(uint64_t id, const void *from, const void *to, size_t size)
{
    write_method((struct method){from, size, id});
    write_method((struct method){to, size, id, METHOD_HAS_MOVED, "(moved code)"});
}

void jitsight_listener_unload(const void *address)
{
    write_method((struct method){address});
}

#endif
