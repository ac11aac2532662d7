#include "trace/call_trace.h"

uint32_t call_trace_add_place(struct call_trace *trace, struct place place)
{
    place_pool_strings(&place, &trace->strings);
    vec_push(&trace->places, place);
    return (uint32_t)trace->places.count - 1;
}

void call_trace_sum(struct call_trace *trace)
{
    for (size_t i = trace->entries.count; i--;) {
        struct trace_entry *entry = &trace->entries.items[i];
        entry->total += entry->self;
        if (entry->parent != NO_ID)
            trace->entries.items[entry->parent].total += entry->total;
    }
}

void call_trace_free(struct call_trace *trace)
{
    vec_free(&trace->entries);
    vec_free(&trace->places);
    pool_free(&trace->strings);
}
