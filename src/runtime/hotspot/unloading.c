// What was on a stack is freed only after a later collection has found it unused. So while the
// JVM's counts of those stand still, what is read now is what a sample saw.
#include "runtime/hotspot/jvm.h"

#include "base/text.h"

// Of PerfDataPrologue and PerfDataEntry, which are a file format too: that of hsperfdata.
enum { FIRST_ENTRY_AT = 24, ENTRY_NAME_AT = 4, ENTRY_DATA_AT = 16, MAX_ENTRIES = 2048 };

enum { MAX_SPAN_BYTES = 4096 };

// Collector 0 takes only young objects, in each garbage collector that has more than one.
static const struct {
    const char *name;
    enum unloading_kind kind;
} counter_names[] = {
    {.name = "java.cls.unloadedClasses", .kind = UNLOADING_CLASSES},
    {.name = "java.cls.sharedUnloadedClasses", .kind = UNLOADING_CLASSES},
    {.name = "sun.gc.collector.1.invocations", .kind = UNLOADING_CODE},
    {.name = "sun.gc.collector.2.invocations", .kind = UNLOADING_CODE},
    {.name = "sun.gc.collector.3.invocations", .kind = UNLOADING_CODE},
};

static void add_counter(struct unloading *unloading, uint64_t address)
{
    if (unloading->counter_count < MAX_UNLOADING_COUNTERS)
        unloading->counters[unloading->counter_count++] = address;
}

// Counters are added while the JVM starts. Under -XX:-UsePerfData every collection has to count.
static void find_counters(struct hotspot *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    uint64_t start = remote_u64(memory, layout->memory.counters);
    uint64_t end = remote_u64(memory, layout->memory.counters_end);
    if (jvm->has_heap && (!end || end == jvm->counters_end))
        return;
    uint64_t heap = remote_u64(memory, layout->memory.heap); // made after the first stubs
    jvm->has_heap = heap;
    jvm->counters_end = end;
    for (size_t kind = 0; kind < UNLOADING_KIND_COUNT; kind++)
        jvm->unloadings[kind].counter_count = 0;
    uint64_t entry = start + remote_u32(memory, start + FIRST_ENTRY_AT);
    for (size_t i = 0; i < MAX_ENTRIES && entry < end; i++, entry += remote_u32(memory, entry)) {
        char name[32];
        remote_memory_read_text(memory, entry + remote_u32(memory, entry + ENTRY_NAME_AT), name,
                                sizeof name);
        for (size_t j = 0; j < COUNT_OF(counter_names); j++)
            if (text_equal(name, counter_names[j].name))
                add_counter(&jvm->unloadings[counter_names[j].kind],
                            entry + remote_u32(memory, entry + ENTRY_DATA_AT));
    }
    for (size_t kind = 0; kind < UNLOADING_KIND_COUNT; kind++)
        if (!jvm->unloadings[kind].counter_count)
            add_counter(&jvm->unloadings[kind], heap + layout->memory.collections);
}

// Counters of one kind lie close together, so one read usually gets them all.
static bool read_count(struct hotspot *jvm, const struct unloading *unloading, uint64_t *ret)
{
    uint8_t span[MAX_SPAN_BYTES + sizeof(uint32_t)];
    *ret = 0;
    for (size_t first = 0, end = 0; first < unloading->counter_count; first = end) {
        const uint64_t *counters = unloading->counters;
        size_t last = 0;
        for (; end < unloading->counter_count && counters[end] - counters[first] <= MAX_SPAN_BYTES;
             end++)
            last = MAX(last, counters[end] - counters[first]);
        if (!remote_memory_read_uncached(jvm->memory, counters[first], span,
                                         last + sizeof(uint32_t)))
            return false;
        for (size_t i = first; i < end; i++)
            *ret += load_u32(span + (counters[i] - counters[first]), false);
    }
    return true;
}

static void note_count(struct hotspot *jvm, struct unloading *unloading)
{
    uint64_t count;
    if (!read_count(jvm, unloading, &count) || count == unloading->count)
        return;
    unloading->count = count;
    // What is cached may be from before the unloading.
    jvm->read_ns = remote_memory_refresh(jvm->memory, jvm->read_ns + 1);
    unloading->quiet_since_ns = jvm->read_ns;
}

void unloading_open(struct hotspot *jvm)
{
    find_counters(jvm);
    for (size_t kind = 0; kind < UNLOADING_KIND_COUNT; kind++)
        read_count(jvm, &jvm->unloadings[kind], &jvm->unloadings[kind].count);
}

void unloading_check(struct hotspot *jvm)
{
    find_counters(jvm);
    for (size_t kind = 0; kind < UNLOADING_KIND_COUNT; kind++)
        note_count(jvm, &jvm->unloadings[kind]);
}

struct lifetime lifetime_begin(struct hotspot *jvm, enum unloading_kind kind)
{
    struct lifetime lifetime = {.kind = kind};
    lifetime_extend(jvm, &lifetime);
    note_count(jvm, &jvm->unloadings[kind]);
    lifetime.from_ns = jvm->unloadings[kind].quiet_since_ns;
    return lifetime;
}

void lifetime_extend(const struct hotspot *jvm, struct lifetime *lifetime)
{
    lifetime->checked_ns = jvm->read_ns;
    lifetime->alive_ns = jvm->time_ns;
}

bool lifetime_is_fresh(const struct hotspot *jvm, struct lifetime lifetime, uint64_t patience_ns)
{
    return lifetime.checked_ns >= jvm->time_ns ||
           (lifetime.alive_ns >= jvm->unloadings[lifetime.kind].quiet_since_ns &&
            jvm->time_ns - lifetime.checked_ns < patience_ns);
}
