#include "format/perf/event_names.h"

#include "base/buffer.h"
#include "base/text.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#define CACHE_EVENT(cache, operation, result)                                                      \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |    \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

// Where an event has several names, the first is shown.
static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
} events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
    {"dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY},
    {"L1-dcache-loads", CACHE_EVENT(L1D, READ, ACCESS)},
    {"L1-dcache-load-misses", CACHE_EVENT(L1D, READ, MISS)},
    {"L1-dcache-stores", CACHE_EVENT(L1D, WRITE, ACCESS)},
    {"L1-dcache-store-misses", CACHE_EVENT(L1D, WRITE, MISS)},
    {"L1-icache-loads", CACHE_EVENT(L1I, READ, ACCESS)},
    {"L1-icache-load-misses", CACHE_EVENT(L1I, READ, MISS)},
    {"LLC-loads", CACHE_EVENT(LL, READ, ACCESS)},
    {"LLC-load-misses", CACHE_EVENT(LL, READ, MISS)},
    {"LLC-stores", CACHE_EVENT(LL, WRITE, ACCESS)},
    {"LLC-store-misses", CACHE_EVENT(LL, WRITE, MISS)},
    {"dTLB-loads", CACHE_EVENT(DTLB, READ, ACCESS)},
    {"dTLB-load-misses", CACHE_EVENT(DTLB, READ, MISS)},
    {"dTLB-stores", CACHE_EVENT(DTLB, WRITE, ACCESS)},
    {"dTLB-store-misses", CACHE_EVENT(DTLB, WRITE, MISS)},
    {"iTLB-loads", CACHE_EVENT(ITLB, READ, ACCESS)},
    {"iTLB-load-misses", CACHE_EVENT(ITLB, READ, MISS)},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
};

static bool find_event(const char *name, struct event_request *ret)
{
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (text_equal(events[i].name, name)) {
            ret->perf_type = events[i].type;
            ret->perf_config = events[i].config;
            return true;
        }
    }
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (!digits || digits > 16 || name[1 + digits])
        return false;
    ret->perf_type = PERF_TYPE_RAW;
    ret->perf_config = strtoull(name + 1, NULL, 16);
    return true;
}

static bool refuse_name(const char *name, struct error *err)
{
    CLEANUP(buffer_free) struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        buffer_format(&known, "%s, ", events[i].name);
    return fail(err, ERR_USAGE,
                "unknown event '%s'; there are " ALLOC_EVENT ", " LOCK_EVENT
                ", %sand rHEX for a raw one",
                name, buffer_text(&known));
}

bool perf_event_parse(const char *text, struct event_request *ret, struct error *err)
{
    enum { MAX_PRECISION = 3 };
    *ret = (struct event_request){.name = text};
    const char *colon = strchrnul(text, ':');
    AUTO_FREE char *name = xstrndup(text, (size_t)(colon - text));
    if (!find_event(name, ret))
        return refuse_name(name, err);
    for (const char *at = colon + (*colon != 0); *at; at++) {
        if (*at == 'u')
            ret->wants_user = true;
        else if (*at == 'k')
            ret->wants_kernel = true;
        else if (*at == 'p' && ret->precision < MAX_PRECISION)
            ret->precision++;
        else
            return fail(err, ERR_USAGE,
                        "event '%s': after the colon come u (user), k (kernel), and p, pp or ppp "
                        "(precise)",
                        text);
    }
    return true;
}

const char *perf_event_name(const struct event_type *type, struct string_pool *strings)
{
    const char *mode = type->excludes_kernel ? ":u" : type->excludes_user ? ":k" : "";
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i].type == type->perf_type && events[i].config == type->perf_config)
            return pool_format(strings, "%s%s", events[i].name, mode);
    if (type->perf_type == PERF_TYPE_RAW)
        return pool_format(strings, "r%" PRIx64 "%s", type->perf_config, mode);
    return pool_format(strings, "event-%" PRIu32 "-0x%" PRIx64 "%s", type->perf_type,
                       type->perf_config, mode);
}
