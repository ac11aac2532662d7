// The library's state, of which a process has one, and what its writers share.
#pragma once

#include "jitsight/jit.h"
#include "system.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum { MARKER_CHUNK_BYTES = 1 << 20, MARKER_MAX_CHUNKS = 1024 };

enum file_role { FILE_DUMP, FILE_SIDE, FILE_MARKERS, FILE_ROLE_COUNT };

// What a forked child starts afresh, as all zeros. The lock guards what is not atomic.
struct process_state {
    bool owns_files; // else those in the session are the parent's
    char folder[SYS_PATH_BYTES];
    uint8_t *scratch;
    size_t scratch_size;
    bool has_tried_dump;
    uint32_t pid;
    uint64_t dump_changes; // loads and moves in the dump

    _Atomic uint32_t marker_position; // a record starts here, and all before it are claimed
    _Atomic bool are_markers_full;
    _Atomic bool is_schema_written[JITSIGHT_MAX_SCHEMAS];
    uint8_t *_Atomic marker_chunks[MARKER_MAX_CHUNKS];
};

// What a forked child inherits. The lock guards what is not atomic.
struct session {
    _Atomic bool is_recording; // into files
    _Atomic int error;
    _Atomic enum sys_clock clock;
    struct process_state *_Atomic process; // set before anything is recorded
    _Atomic unsigned start_count;
    _Atomic uint64_t last_code_id;
    char directory[SYS_PATH_BYTES];
    struct sys_file files[FILE_ROLE_COUNT];
};

extern struct session jitsight_session;

// The start of the side file and of the marker file.
struct file_header {
    uint32_t magic, version, header_size, pid;
    uint32_t clock, reserved;
    _Atomic uint64_t dropped; // markers that found no room
};

// Takes the lock. False if no one records, or if this thread is already inside the library.
bool jitsight_session_enter(void);
void jitsight_session_leave(void);

// These need the lock. A failure is noted in the session, and a failed append closes the file.
struct file_header jitsight_session_header(uint32_t magic);
bool jitsight_session_create(enum file_role role, const void *header, size_t header_size);
bool jitsight_session_append(enum file_role role, const void *data, size_t size);
void jitsight_dump_close(void);

static inline bool is_recording(void)
{
    return atomic_load_explicit(&jitsight_session.is_recording, memory_order_acquire);
}

static inline uint64_t session_time(void)
{
    return jitsight_sys_time(jitsight_session.clock);
}

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int saved_errno = errno

// Reads a struct that begins with its size, from a caller built against any version of the header.
static inline void copy_sized(void *ret, size_t size, const void *given)
{
    size_t given_size = given ? *(const size_t *)given : 0;
    memset(ret, 0, size);
    if (given_size)
        memcpy(ret, given, given_size < size ? given_size : size);
}
