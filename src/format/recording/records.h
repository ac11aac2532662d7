// Neutral events as perf records, in the layout that envelope.h declares. Each appends.
#pragma once

#include "base/buffer.h"
#include "event/log.h"
#include "event/sample.h"
#include "format/recording/parts.h"

size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc); // Returns its start.
void record_end(struct buffer *out, size_t start);

void record_put_change(struct buffer *out, const struct space_event *change);
void record_put_sample(struct buffer *out, const struct event_type *type,
                       const struct sample_event *sample);
void record_put_losses(struct buffer *out, uint64_t time_ns, uint64_t lost, uint64_t throttles);
// In as many records as it takes.
void record_put_part(struct buffer *out, enum part_kind kind, const void *payload, size_t size);
