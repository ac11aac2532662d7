// What a .cpuprofile's JSON says, in either layout:
//   new = {nodes: [{id, callFrame: FRAME, children: [id] | parent: id, hitCount, positionTicks}],
//          samples: [id], timeDeltas: [microseconds], startTime, endTime}
//   old = {head: {id, ...FRAME, hitCount, children: [node]}, samples, timestamps: [microseconds]},
//          with startTime and endTime in seconds
//   FRAME = {functionName, url, lineNumber, columnNumber}, from 0 in the new and 1 in the old
#pragma once

#include "format/importer.h"

struct line_ticks {
    uint32_t line;
    uint64_t ticks;
};

struct profile_node {
    const char *name, *url; // in the log's pool, or NULL
    uint64_t offset;        // in the file
    int64_t id, parent_id;
    int64_t line, column; // as written; -1 if absent
    uint32_t parent;      // index of the node that it is nested in, or NO_ID
    uint32_t hit_count;
    uint32_t first_line, line_count; // in `lines`
    bool has_id, has_parent_id;
};

struct child_link {
    uint32_t parent; // index
    int64_t child_id;
};

struct cpuprofile {
    VEC(struct profile_node) nodes;
    VEC(struct child_link) links;
    VEC(struct line_ticks) lines;
    // Varints, since a long profile is little else. Negative numbers wrap.
    struct buffer samples, time_steps_us;
    uint64_t sample_count, time_count;
    double start_time, end_time;
    bool is_old_layout, has_timestamps; // with timestamps, the first step is from 0
};

bool cpuprofile_recognize(const struct mapped_file *file);
bool cpuprofile_parse(const struct source *source, struct importer *importer,
                      struct cpuprofile *ret, struct error *err);
void cpuprofile_free(struct cpuprofile *profile);
