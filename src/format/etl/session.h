// What a trace's first event says of the whole, and the trace's clock.
#pragma once

#include "format/etl/event.h"
#include "format/source.h"

struct etl_session {
    uint64_t ticks_per_second, first_ticks; // of events' headers; `first_ticks` is time 0
    uint64_t qpc_per_second;
    bool is_on_qpc;
    uint32_t buffer_count; // 0 if it is not known
    uint32_t lost_events, lost_buffers;
};

bool etl_recognize(const struct mapped_file *file);
// Also describes the machine and its clock in the source's log.
bool etl_session_read(struct source *source, struct etl_session *ret, struct error *err);

static inline uint64_t session_ns(const struct etl_session *session, uint64_t ticks)
{
    return ticks_to_ns(subtract_saturating(ticks, session->first_ticks), session->ticks_per_second);
}
