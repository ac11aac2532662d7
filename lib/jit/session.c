#include "session.h"

#include "listener.h"

struct session jitsight_session;

static const struct {
    const char *prefix, *suffix;
} file_names[FILE_ROLE_COUNT] = {
    [FILE_DUMP] = {"jit", "dump"},
    [FILE_SIDE] = {"jit", "side"},
    [FILE_MARKERS] = {"marker", "bin"},
};

static bool succeeded(int error)
{
    if (error)
        jitsight_session.error = error;
    return !error;
}

static void forget_parents_files(void)
{
    if (jitsight_session.process->owns_files)
        return;
    for (int role = 0; role < FILE_ROLE_COUNT; role++)
        jitsight_sys_file_forget(&jitsight_session.files[role]);
    jitsight_session.process->owns_files = true;
}

bool jitsight_session_enter(void)
{
    if (!is_recording() || !jitsight_sys_lock())
        return false;
    if (!is_recording()) {
        jitsight_sys_unlock();
        return false;
    }
    forget_parents_files();
    return true;
}

void jitsight_session_leave(void)
{
    jitsight_sys_unlock();
}

struct file_header jitsight_session_header(uint32_t magic)
{
    return (struct file_header){.magic = magic,
                                .version = 1,
                                .header_size = sizeof(struct file_header),
                                .pid = jitsight_sys_process_id(),
                                .clock = jitsight_session.clock};
}

bool jitsight_session_create(enum file_role role, const void *header, size_t header_size)
{
    char *folder = jitsight_session.process->folder;
    if (!*folder &&
        !succeeded(jitsight_sys_make_private_folder(jitsight_session.directory, folder))) {
        *folder = '\0';
        return false;
    }
    return succeeded(jitsight_sys_file_create(&jitsight_session.files[role], folder,
                                              file_names[role].prefix, file_names[role].suffix,
                                              header, header_size));
}

bool jitsight_session_append(enum file_role role, const void *data, size_t size)
{
    struct sys_file *file = &jitsight_session.files[role];
    if (!file->is_open)
        return false;
    // Nothing could be read after a record that is cut short.
    if (!succeeded(jitsight_sys_file_append(file, data, size)))
        jitsight_sys_file_close(file);
    return file->is_open;
}

static bool begin_recording(struct process_state *process, const char *directory)
{
    if (!succeeded(jitsight_sys_resolve_folder(directory, jitsight_session.directory)))
        return false;
    // The marker file outlives a stop, so the first choice of clock stands.
    if (!jitsight_session.process)
        jitsight_session.clock = jitsight_sys_choose_clock();
    jitsight_session.process = process;
    process->folder[0] = '\0';
    jitsight_session.is_recording = true;
    return true;
}

bool jitsight_start(const struct jitsight_options *options)
{
    KEEP_ERRNO;
    struct jitsight_options known;
    copy_sized(&known, sizeof known, options);
    const char *directory =
        known.directory ? known.directory : jitsight_sys_environment("JITSIGHT_JIT_DIR");
    jitsight_listener_open();
    bool is_heard = has_listener();
    if (!directory && !is_recording() && !is_heard)
        return false;
    struct process_state *process = jitsight_sys_process_memory(sizeof *process);
    if (!succeeded(process ? 0 : ENOMEM) || !jitsight_sys_lock())
        return false;
    bool is_on = is_recording() || (directory && begin_recording(process, directory)) || is_heard;
    jitsight_session.start_count += is_on;
    jitsight_sys_unlock();
    return is_on;
}

// The marker file stays mapped: other threads write to it without the lock.
static void end_recording(void)
{
    jitsight_listener_close();
    if (!is_recording())
        return;
    forget_parents_files();
    jitsight_session.is_recording = false;
    jitsight_dump_close();
}

void jitsight_stop(void)
{
    KEEP_ERRNO;
    if (!jitsight_session.start_count || !jitsight_sys_lock())
        return;
    if (jitsight_session.start_count && --jitsight_session.start_count == 0)
        end_recording();
    jitsight_sys_unlock();
}

bool jitsight_is_recording(void)
{
    return is_recording() || has_listener();
}

int jitsight_error(void)
{
    return jitsight_session.error;
}

uint64_t jitsight_now(void)
{
    return is_recording() || has_listener() ? session_time() : 0;
}
