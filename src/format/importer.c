#include "format/importer.h"

#include "base/text.h"

#include <linux/perf_event.h>

// Linux has no ids this high.
enum { FIRST_MADE_UP_TID = 4500000 };

const char *import_text(struct importer *importer, const void *bytes, size_t size)
{
    size_t length = size ? strnlen(bytes, MIN(size, MAX_NAME_BYTES)) : 0;
    return length ? pool_slice(&importer->log->strings, bytes, length) : NULL;
}

uint32_t import_frame(struct importer *importer, const struct named_frame *frame)
{
    uint64_t fields[] = {(uintptr_t)frame->symbol,
                         (uintptr_t)frame->library,
                         (uintptr_t)frame->file,
                         frame->address,
                         key_of_pair(frame->line, frame->outer),
                         key_of_pair(frame->start_line, frame->start_column),
                         key_of_pair(frame->kind, frame->tier),
                         (uintptr_t)frame->tier_word,
                         key_of_pair(frame->is_file_offset, frame->is_function_name)};
    uint32_t id = id_map_number(&importer->frames, hash_bytes(fields, sizeof fields, 0));
    if (id == importer->log->named_frames.count)
        vec_push(&importer->log->named_frames, *frame);
    return id;
}

uint32_t import_unknown_frame(struct importer *importer)
{
    return import_frame(importer, &(struct named_frame){.outer = NO_ID});
}

uint32_t import_call(struct importer *importer, uint32_t frame, uint32_t caller)
{
    uint32_t id = id_map_number(&importer->calls, key_of_pair(frame, caller));
    if (id == importer->spool->calls.count)
        vec_push(&importer->spool->calls, (struct spooled_call){frame, caller});
    return id + 1;
}

uint32_t import_thread(struct importer *importer, uint32_t pid, uint32_t tid, const char *name,
                       uint64_t time_ns)
{
    pid = pid == KERNEL_PID ? 0 : pid;
    if (!tid && name)
        tid = FIRST_MADE_UP_TID +
              id_map_number(&importer->named_only, hash_pair(pid, (uintptr_t)name));
    uint32_t id = id_map_number(&importer->threads, key_of_pair(pid, tid));
    if (id == importer->thread_names.count) {
        vec_push(&importer->spool->threads, (struct spooled_thread){pid, tid});
        vec_push(&importer->thread_names, NULL);
    }
    const char **known = &importer->thread_names.items[id];
    if (name && name != *known) {
        vec_push(&importer->log->changes,
                 (struct space_event){SPACE_NAME, pid, tid, *known ? time_ns : 0, .name = name});
        *known = name;
    }
    return id;
}

uint32_t import_event_type(struct importer *importer, const char *name, enum weight_unit unit,
                           bool is_cpu_time)
{
    struct event_log *log = importer->log;
    bool is_clock =
        unit == WEIGHT_NANOSECONDS && (is_cpu_time || text_equal(name, WALL_CLOCK_EVENT));
    vec_push(&log->types, (struct event_type){
                              .name = pool_text(&log->strings, name),
                              .perf_type = is_clock ? PERF_TYPE_SOFTWARE : IMPORTED_EVENT_TYPE,
                              .perf_config = is_clock ? PERF_COUNT_SW_CPU_CLOCK : unit,
                              .has_stacks = true,
                          });
    return (uint32_t)log->types.count - 1;
}

uint32_t import_object_type(struct importer *importer, const char *name)
{
    struct event_log *log = importer->log;
    uint64_t id = object_type_id(name);
    uint32_t index = id_map_number(&importer->object_types, id);
    if (index == log->object_types.count)
        vec_push(&log->object_types,
                 (struct object_type){id, import_text(importer, name, strlen(name))});
    return index + 1;
}

void importer_free(struct importer *importer)
{
    id_map_free(&importer->object_types);
    id_map_free(&importer->frames);
    id_map_free(&importer->calls);
    id_map_free(&importer->threads);
    id_map_free(&importer->named_only);
    vec_free(&importer->thread_names);
}
