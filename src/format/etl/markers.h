// TraceLogging events as markers.
#pragma once

#include "base/map.h"
#include "format/etl/session.h"

struct marker_form;
struct marker_half;

struct etl_markers {
    const struct etl_session *session;
    struct source *source;
    VEC(struct marker_form) forms;
    struct id_map form_of_metadata; // by hash
    VEC(struct marker_half) halves; // starts and ends that came as events of their own
    VEC(union marker_value) values;
    struct buffer scratch;
    uint64_t kept_bytes, left_out;
};

void markers_take(struct etl_markers *markers, struct etl_event *event);
void markers_finish(struct etl_markers *markers); // Also releases them.
