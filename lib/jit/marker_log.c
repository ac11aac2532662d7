#include "marker_log.h"

#include "session.h"

enum { MARKER_MAGIC = 0x4A69534D };

static uint8_t *map_chunk(struct process_state *process, uint32_t index)
{
    struct file_header header = jitsight_session_header(MARKER_MAGIC);
    if (index == 0 && !jitsight_session_create(FILE_MARKERS, &header, sizeof header))
        return NULL;
    void *chunk = NULL;
    int error =
        jitsight_sys_file_map(&jitsight_session.files[FILE_MARKERS],
                              (uint64_t)index * MARKER_CHUNK_BYTES, MARKER_CHUNK_BYTES, &chunk);
    if (error)
        jitsight_session.error = error;
    process->marker_chunks[index] = chunk;
    return chunk;
}

static uint8_t *chunk_at(struct process_state *process, uint32_t index)
{
    if (index >= MARKER_MAX_CHUNKS) {
        jitsight_session.error = EFBIG;
        return NULL;
    }
    uint8_t *chunk = process->marker_chunks[index];
    if (chunk || process->are_markers_full)
        return chunk;
    KEEP_ERRNO;
    if (!jitsight_session_enter())
        return NULL;
    chunk = process->marker_chunks[index];
    if (!chunk && !process->are_markers_full) {
        chunk = map_chunk(process, index);
        process->are_markers_full = !chunk;
    }
    jitsight_session_leave();
    return chunk;
}

static void count_dropped(struct process_state *process)
{
    struct file_header *header = (struct file_header *)process->marker_chunks[0];
    if (header)
        header->dropped++;
}

// Space is claimed by storing the size in the file itself, not by advancing a counter. So a thread
// that dies at any point leaves a record that readers can step over.
struct marker_record *jitsight_marker_claim(size_t body_size)
{
    struct process_state *process = jitsight_session.process;
    uint32_t size = (uint32_t)(sizeof(struct marker_record) + body_size + 7) / 8 * 8;
    uint32_t position = atomic_load_explicit(&process->marker_position, memory_order_acquire);
    if (!position)
        position = sizeof(struct file_header);
    for (uint8_t *chunk; (chunk = chunk_at(process, position / MARKER_CHUNK_BYTES));) {
        uint32_t offset = position % MARKER_CHUNK_BYTES, room = MARKER_CHUNK_BYTES - offset;
        struct marker_record *record = (struct marker_record *)(chunk + offset);
        uint32_t found = 0, wanted = size <= room ? size : room;
        if (!atomic_compare_exchange_strong(&record->size, &found, wanted)) {
            position += found;
            continue;
        }
        position += wanted;
        atomic_store_explicit(&process->marker_position, position, memory_order_release);
        if (wanted == size)
            return record;
        marker_commit(record, KIND_PADDING);
    }
    count_dropped(process);
    return NULL;
}
