// What was on a stack is freed only after a later collection has found it unused. So while the
// JVM's counts of those stand still, what is read now is what a sample saw.
#include "runtime/hotspot/jvm.h"

#include "base/text.h"

// Of PerfDataPrologue and PerfDataEntry, which are a file format too: that of hsperfdata.
enum { FIRST_ENTRY_AT = 24, ENTRY_NAME_AT = 4, ENTRY_DATA_AT = 16, MAX_ENTRIES = 2048 };

enum { MAX_SPAN_BYTES = 8192 };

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

static void add_counter(struct hotspot *jvm, enum unloading_kind kind, uint64_t address)
{
    if (jvm->counter_count < MAX_UNLOADING_COUNTERS)
        jvm->counters[jvm->counter_count++] = (struct unloading_counter){address, kind};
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
    jvm->counter_count = 0;
    bool is_counted[UNLOADING_KIND_COUNT] = {0};
    uint64_t entry = start + remote_u32(memory, start + FIRST_ENTRY_AT);
    for (size_t i = 0; i < MAX_ENTRIES && entry < end; i++, entry += remote_u32(memory, entry)) {
        char name[32];
        remote_memory_read_text(memory, entry + remote_u32(memory, entry + ENTRY_NAME_AT), name,
                                sizeof name);
        for (size_t j = 0; j < COUNT_OF(counter_names); j++) {
            if (!text_equal(name, counter_names[j].name))
                continue;
            is_counted[counter_names[j].kind] = true;
            add_counter(jvm, counter_names[j].kind,
                        entry + remote_u32(memory, entry + ENTRY_DATA_AT));
        }
    }
    for (enum unloading_kind kind = 0; kind < UNLOADING_KIND_COUNT; kind++)
        if (!is_counted[kind])
            add_counter(jvm, kind, heap + layout->memory.collections);
}

// Counters lie close together, so one read usually gets them all.
static bool read_counts(struct hotspot *jvm, uint64_t ret[UNLOADING_KIND_COUNT])
{
    uint8_t span[MAX_SPAN_BYTES + sizeof(uint32_t)];
    const struct unloading_counter *counters = jvm->counters;
    for (size_t first = 0, end = 0; first < jvm->counter_count; first = end) {
        uint64_t start = counters[first].address;
        size_t last = 0;
        for (; end < jvm->counter_count && counters[end].address - start <= MAX_SPAN_BYTES; end++)
            last = MAX(last, counters[end].address - start);
        if (!remote_memory_read_uncached(jvm->memory, start, span, last + sizeof(uint32_t)))
            return false;
        for (size_t i = first; i < end; i++)
            ret[counters[i].kind] += load_u32(span + (counters[i].address - start), false);
    }
    return true;
}

static void note_counts(struct hotspot *jvm)
{
    uint64_t counts[UNLOADING_KIND_COUNT] = {0};
    if (!read_counts(jvm, counts))
        return;
    for (size_t kind = 0; kind < UNLOADING_KIND_COUNT; kind++) {
        if (counts[kind] == jvm->unloadings[kind].count)
            continue;
        // What is cached may be from before the unloading.
        jvm->read_ns = remote_memory_refresh(jvm->memory, jvm->read_ns + 1);
        jvm->unloadings[kind] = (struct unloading){counts[kind], jvm->read_ns};
    }
}

void unloading_open(struct hotspot *jvm)
{
    uint64_t counts[UNLOADING_KIND_COUNT] = {0};
    find_counters(jvm);
    read_counts(jvm, counts);
    for (size_t kind = 0; kind < UNLOADING_KIND_COUNT; kind++)
        jvm->unloadings[kind].count = counts[kind];
}

void unloading_check(struct hotspot *jvm)
{
    find_counters(jvm);
    note_counts(jvm);
}

struct lifetime lifetime_begin(struct hotspot *jvm, enum unloading_kind kind)
{
    struct lifetime lifetime = {.kind = kind};
    lifetime_extend(jvm, &lifetime);
    note_counts(jvm);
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
