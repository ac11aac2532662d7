// Generated code, from the method events of the CLR and of JScript.
#pragma once

#include "format/etl/lifetimes.h"
#include "format/etl/tasks.h"

struct etl_method {
    const char *name;
    const char *class_name, *signature; // of the CLR; else NULL
    uint64_t origin;                    // key of its assembly or script in `origins`
    const char *origin_name;            // once that is looked up; or NULL
    uint32_t clr_flags, line, column;

    // Only our library tells these.
    uint64_t library_id; // with the pid
    enum tier tier;
    bool has_moved;
};

struct etl_methods {
    const struct etl_session *session;
    struct event_log *log;
    load_event_vec load_events; // their items index `methods`
    VEC(struct etl_method) methods;
    struct history origins;       // names of assemblies, and URLs of scripts
    struct history library_loads; // by `library_id`: an index into `methods`
};

// Returns whether the event's provider is one of those.
bool methods_take(struct etl_methods *methods, struct etl_event *event);
// Adds a code source for each process to the log, and releases the rest.
void methods_finish(struct etl_methods *methods, const struct etl_tasks *tasks, const char *path);
