#include "format/etl/tasks.h"

enum { GROUP_PROCESS = 3, GROUP_THREAD = 5 };
enum { TYPE_START = 1, TYPE_END, TYPE_THERE_AT_START, TYPE_THERE_AT_END, TYPE_THREAD_NAME = 72 };

// owner = 0:u32 | pointer pointer revision:u8 count:u8 authority[6] u32[count]
static void skip_owner(struct etl_event *event)
{
    struct cursor *c = &event->payload;
    if (!cursor_u32(c))
        return;
    cursor_take(c, 2 * event->pointer_bytes - 4 + 1);
    cursor_take(c, 6 + 4 * (uint64_t)cursor_u8(c));
}

// key:pointer pid:u32 parent:u32 session:u32 status:u32 [page_table:pointer [flags:u32]] owner
// image:str ...; the optional fields came with versions 3 and 4
static void take_process(struct etl_tasks *tasks, struct etl_event *event)
{
    struct cursor *c = &event->payload;
    take_pointer(event);
    uint32_t pid = cursor_u32(c);
    cursor_take(c, 12 + (event->version >= 3 ? event->pointer_bytes : 0) +
                       (event->version >= 4 ? 4 : 0));
    skip_owner(event);
    const char *name = cursor_string(c);
    if (c->failed)
        return;
    uint64_t time_ns = session_ns(tasks->session, event->ticks);
    bool is_start = event->opcode == TYPE_START;
    if (is_start)
        vec_push(&tasks->process_starts, (struct history_entry){pid, time_ns});
    // A process is named after the thread with its id, which Windows gives to no real thread.
    vec_push(&tasks->log->changes,
             (struct space_event){is_start ? SPACE_EXEC : SPACE_NAME, pid, pid, time_ns,
                                  .name = pool_text(&tasks->log->strings, name)});
}

// thread = pid:u32 tid:u32 pointer[7] u32[2], and since Windows 10 name:wstr
// naming = pid:u32 tid:u32 name:wstr
static void take_thread(struct etl_tasks *tasks, struct etl_event *event)
{
    struct cursor *c = &event->payload;
    uint32_t pid = cursor_u32(c), tid = cursor_u32(c);
    if (c->failed)
        return;
    uint64_t time_ns = session_ns(tasks->session, event->ticks);
    vec_push(&tasks->pid_of_thread, (struct history_entry){tid, time_ns, .number = pid});
    struct cursor rest = *c;
    if (event->opcode != TYPE_THREAD_NAME)
        cursor_take(&rest, 7 * event->pointer_bytes + 8);
    const char *name = take_wide_string(&rest, &tasks->log->strings);
    if (!rest.failed && *name)
        vec_push(&tasks->log->changes,
                 (struct space_event){SPACE_NAME, pid, tid, time_ns, .name = name});
}

void tasks_take(struct etl_tasks *tasks, struct etl_event *event)
{
    unsigned group = event->id >> 8, type = event->opcode;
    bool is_change = type >= TYPE_START && type <= TYPE_THERE_AT_END;
    if (group == GROUP_PROCESS && is_change)
        take_process(tasks, event);
    else if (group == GROUP_THREAD && (is_change || type == TYPE_THREAD_NAME))
        take_thread(tasks, event);
}

void tasks_finish(struct etl_tasks *tasks)
{
    history_sort(&tasks->process_starts);
    history_sort(&tasks->pid_of_thread);
}

void tasks_free(struct etl_tasks *tasks)
{
    vec_free(&tasks->process_starts);
    vec_free(&tasks->pid_of_thread);
}
