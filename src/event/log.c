#include "event/log.h"

#include "base/sort.h"

void event_log_sort(struct event_log *log)
{
    vec_sort_by(&log->changes, time_ns);
}

void event_log_free(struct event_log *log)
{
    vec_each (source, &log->code)
        code_source_destroy(*source);
    vec_free(&log->clocks.pairs);
    vec_free(&log->types);
    vec_free(&log->changes);
    vec_free(&log->code);
    vec_free(&log->markers);
    vec_free(&log->build_ids);
    vec_free(&log->symbol_listings);
    vec_free(&log->stored_symbols);
    vec_free(&log->named_frames);
    vec_free(&log->object_types);
    vec_free(&log->scripts);
    vec_free(&log->notes);
    pool_free(&log->strings);
    arena_free(&log->arena);
    *log = (struct event_log){0};
}
