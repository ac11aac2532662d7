// Usage: listened.exe [EVENT_FILE MARKER_KEYWORDS]
// Reports code and markers, and prints its ids, the counter's rate and readings between the steps.
// Wine has no ETW sessions, so with LISTEN this stands in for one, and writes down what it is
// handed.
#ifdef _WIN32

#include <jitsight/jit.h>

#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#include <evntprov.h>

static long long ticks(void)
{
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return now.QuadPart;
}

static FILE *events;
static ULONGLONG marker_keywords;

#ifdef LISTEN
static GUID providers[2];
static size_t provider_count;

static ULONG WINAPI add_provider(const GUID *guid, PENABLECALLBACK callback, void *context,
                                 REGHANDLE *ret)
{
    (void)callback;
    (void)context;
    providers[provider_count++] = *guid;
    *ret = provider_count;
    return ERROR_SUCCESS;
}

static ULONG WINAPI set_information(REGHANDLE handle, EVENT_INFO_CLASS kind, void *data, ULONG size)
{
    return handle && kind == 2 && *(USHORT *)data == size ? ERROR_SUCCESS : (abort(), 0);
}

static ULONG WINAPI remove_provider(REGHANDLE handle)
{
    return handle ? ERROR_SUCCESS : ERROR_INVALID_HANDLE;
}

static BOOLEAN WINAPI is_enabled(REGHANDLE handle, UCHAR level, ULONGLONG keyword)
{
    bool is_jscript = providers[handle - 1].Data1 == 0x57277741;
    return events && level <= 5 && (!keyword || (keyword & (is_jscript ? 1 : marker_keywords)));
}

// provider:guid descriptor ticks:u64 count:u32 (size:u32 type:u32 bytes)*
static ULONG WINAPI write_down(REGHANDLE handle, const EVENT_DESCRIPTOR *descriptor,
                               const GUID *activity, const GUID *related, ULONG count,
                               EVENT_DATA_DESCRIPTOR *pieces)
{
    if (activity || related || !is_enabled(handle, descriptor->Level, descriptor->Keyword))
        abort();
    long long now = ticks();
    fwrite(&providers[handle - 1], sizeof(GUID), 1, events);
    fwrite(descriptor, sizeof *descriptor, 1, events);
    fwrite(&now, sizeof now, 1, events);
    fwrite(&count, sizeof count, 1, events);
    for (ULONG i = 0; i < count; i++) {
        fwrite(&pieces[i].Size, sizeof(ULONG), 1, events);
        fwrite(&pieces[i].Reserved, sizeof(ULONG), 1, events);
        fwrite((const void *)(uintptr_t)pieces[i].Ptr, pieces[i].Size, 1, events);
    }
    return ERROR_SUCCESS;
}

// The linker takes these instead of advapi32's.
__typeof__(EventRegister) *__imp_EventRegister = add_provider;
__typeof__(EventSetInformation) *__imp_EventSetInformation = set_information;
__typeof__(EventUnregister) *__imp_EventUnregister = remove_provider;
__typeof__(EventProviderEnabled) *__imp_EventProviderEnabled = is_enabled;
__typeof__(EventWriteTransfer) *__imp_EventWriteTransfer = write_down;
#endif

static void step(const char *name)
{
    Sleep(1);
    printf("%s %lld\n", name, ticks());
    Sleep(1);
}

static void report_code(void)
{
    static const uint8_t bytes[16];
    const char *first = (const char *)0x900000, *second = first + 0x1000;
    uint64_t id =
        jitsight_code_load(&(struct jitsight_code){.struct_size = sizeof(struct jitsight_code),
                                                   .name = "f\xc3\xafrst",
                                                   .address = first,
                                                   .size = sizeof bytes,
                                                   .bytes = bytes,
                                                   .tier = JITSIGHT_TIER_OPTIMIZED});
    step("loaded");
    jitsight_code_move(id, first, second, sizeof bytes);
    step("moved");
    jitsight_code_unload(second);
    step("unloaded");
}

static void report_markers(void)
{
    static const struct jitsight_field fields[] = {{"delta", JITSIGHT_FIELD_INTEGER},
                                                   {"MarkerName", JITSIGHT_FIELD_TEXT},
                                                   {"bytes", JITSIGHT_FIELD_UNSIGNED},
                                                   {"ratio", JITSIGHT_FIELD_REAL},
                                                   {"full", JITSIGHT_FIELD_BOOLEAN}};
    struct jitsight_schema schema = {sizeof schema, "Collect", fields, 5, .keyword = 1};
    uint32_t collect = jitsight_schema_register(&schema);
    schema =
        (struct jitsight_schema){sizeof schema, "Phase", fields, 1, 2, JITSIGHT_SCHEMA_STORE_NAME};
    uint32_t phase = jitsight_schema_register(&schema);
    const union jitsight_value values[] = {{.integer = -5},
                                           {.text = "gr\xc3\xbcn"},
                                           {.natural = UINT64_MAX},
                                           {.real = 0.25},
                                           {.boolean = true}};
    uint64_t start = jitsight_now();
    step("inside");
    jitsight_mark_span(collect, "ignored", "gc", start, 0, values);
    jitsight_mark_instant(phase, "parse", NULL, values);
    jitsight_mark_instant(JITSIGHT_SCHEMA_GENERIC, "deoptimize", "jit", NULL);
    // While no one listens, not even the texts are read.
    if (!jitsight_schema_is_wanted(phase))
        jitsight_mark_instant(phase, (const char *)1, (const char *)1, values);
}

int main(int argc, char **argv)
{
    LARGE_INTEGER rate;
    QueryPerformanceFrequency(&rate);
    printf("pid %lu\ntid %lu\nrate %lld\n", GetCurrentProcessId(), GetCurrentThreadId(),
           rate.QuadPart);
    step("began");
    printf("started %d\n", jitsight_start(NULL));
    if (argc == 3) { // The listener comes after the start.
        events = fopen(argv[1], "wb");
        marker_keywords = strtoull(argv[2], NULL, 0);
    }
    printf("recording %d\n", jitsight_is_recording());
    report_code();
    report_markers();
    step("ended");
    jitsight_stop();
    return jitsight_error();
}

#endif
