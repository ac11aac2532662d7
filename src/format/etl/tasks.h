// Processes and threads.
#pragma once

#include "format/etl/history.h"
#include "format/etl/session.h"

struct etl_tasks {
    const struct etl_session *session;
    struct event_log *log;
    struct history process_starts, pid_of_thread;
};

// Each of the `_take` functions in this folder ignores the events that are not its own.
void tasks_take(struct etl_tasks *tasks, struct etl_event *event);
void tasks_finish(struct etl_tasks *tasks);
void tasks_free(struct etl_tasks *tasks);
