// Has a running .NET write its dump, through its diagnostics socket. The protocol is in
// dotnet/diagnostics, documentation/design-docs/ipc-protocol.md.
#include "runtime/dotnet/clr.h"

#include "base/text.h"
#include "format/jit/files.h"
#include "os/environment.h"
#include "os/folders.h"
#include "os/peer_socket.h"
#include "os/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "DOTNET_IPC_V1"

enum { PROCESS_COMMANDS = 4, ENABLE_FILES = 5, DISABLE_FILES = 6 };
enum { DUMP_AND_MAP = 1, DUMP_ALONE = 2 };
enum { HEADER_BYTES = sizeof MAGIC + 6 };

// Only the dump has ReadyToRun code and instructions. But .NET 10 gives it up at the next block of
// stubs that it reserves, and then the map goes on. With a map, .NET 8 also lists its images.
enum { DUMP, MAP, IMAGE_LIST, FILE_COUNT };

struct caused_file {
    char *name;
    int fd; // -1 unless we have made it
};

struct attached_clr {
    struct attachment base;
    uint32_t pid;
    struct proc_status status;
    char *socket_name, *folder_path; // the path is as the process sees it
    int socket_folder, folder;
    struct caused_file files[FILE_COUNT];
    bool is_started;
};

static int open_folder_of(uint32_t pid, const char *path)
{
    AUTO_FREE char *within =
        xasprintf("/proc/%" PRIu32 "/%s%s", pid, *path == '/' ? "root" : "cwd/", path);
    return open(within, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

// message = MAGIC size:u16 set:u8 command:u8 u16 payload. An answer's payload is an HRESULT.
static bool ask(const struct attached_clr *clr, uint8_t command, const void *payload, size_t size,
                struct error *err)
{
    AUTO_CLOSE int fd = connect_to_process(clr->socket_folder, clr->socket_name, clr->pid);
    if (fd < 0)
        return fail(err, ERR_ABSENT,
                    "its diagnostics socket %s cannot be reached, as with "
                    "DOTNET_EnableDiagnostics=0",
                    clr->socket_name);
    CLEANUP(buffer_free) struct buffer request = {0};
    buffer_string(&request, MAGIC);
    buffer_u16(&request, (uint16_t)(HEADER_BYTES + size));
    buffer_u8(&request, PROCESS_COMMANDS);
    buffer_u8(&request, command);
    buffer_u16(&request, 0);
    buffer_bytes(&request, payload, size);
    if (send(fd, request.items, request.count, MSG_NOSIGNAL) != (ssize_t)request.count)
        return fail_os(err, "cannot write to its diagnostics socket");
    uint8_t answer[HEADER_BYTES + sizeof(uint32_t)];
    if (TEMP_FAILURE_RETRY(recv(fd, answer, sizeof answer, MSG_WAITALL)) != sizeof answer ||
        memcmp(answer, MAGIC, sizeof MAGIC) != 0)
        return fail(err, ERR_TRUNCATED, "it did not answer");
    uint32_t result = load_u32(answer + HEADER_BYTES, HOST_IS_BIG_ENDIAN);
    return !result || fail(err, ERR_UNSUPPORTED,
                           "it answered 0x%08" PRIx32 ", as a .NET before 8 does", result);
}

// A single-file program has the runtime built in, and shows only the memory for its code.
static bool is_dotnet_without_dump(uint32_t pid)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(pid);
    return vec_find(mapping, &mappings.all,
                    starts_with(path_basename(mapping->path), "libcoreclr.so") ||
                        starts_with(mapping->path, "/memfd:doublemapper")) &&
           !vec_find(mapping, &mappings.all,
                     jit_file_classify(mapping->path).kind == JIT_FILE_DUMP);
}

// Turning the dump off would end the user's own map too.
static bool has_own_map(const struct attached_clr *clr)
{
    struct stat map;
    return fstatat(clr->folder, clr->files[MAP].name, &map, AT_SYMLINK_NOFOLLOW) == 0 &&
           (uint64_t)map.st_mtime + 1 >= proc_birth_wall_ns(clr->pid) / NS_PER_SECOND;
}

// The runtime listens before it has the tables that it would list, and may crash if asked then.
static bool await_start(uint32_t pid, struct error *err)
{
    enum { PAUSE_MS = 10, START_MS = 3000 };
    for (int ms = 0; ms < START_MS; ms += PAUSE_MS) {
        struct proc_stat stat;
        if (!proc_read_stat(pid, pid, &stat) || strchr("TtZ", stat.state))
            return fail(err, ERR_ABSENT, "it is stopped, or has ended");
        if (has_thread_named(pid, ".NET Finalizer"))
            return true;
        usleep(PAUSE_MS * 1000);
    }
    return fail(err, ERR_ABSENT, "it has not finished starting");
}

// A write past the limit would end the process.
static bool has_room(uint32_t pid, struct error *err)
{
    enum { ENOUGH_BYTES = 1 << 30 };
    CLEANUP(buffer_free) struct buffer limits = {0};
    proc_read(pid, "limits", &limits);
    const char *label = "Max file size", *line = strstr(buffer_text(&limits), label);
    const char *limit = line ? line + strlen(label) + strspn(line + strlen(label), " ") : "";
    return starts_with(limit, "unlimited") || strtoull(limit, NULL, 10) >= ENOUGH_BYTES ||
           fail(err, ERR_UNSUPPORTED, "its dump might pass its limit on the size of files");
}

// The runtime would follow a link, and overwrite any file. So it gets files that we have made.
static bool create_file(struct attached_clr *clr, struct caused_file *file, struct error *err)
{
    file->fd = openat(clr->folder, file->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 && errno == EEXIST)
        return fail(err, ERR_OS, "%s/%s is in the way; remove it", clr->folder_path, file->name);
    return (file->fd >= 0 && fchown(file->fd, clr->status.owner, (gid_t)-1) == 0) ||
           fail_os(err, "cannot create %s/%s", clr->folder_path, file->name);
}

static bool start_files(struct attached_clr *clr, struct error *err)
{
    if (!create_file(clr, &clr->files[DUMP], err))
        return false;
    bool has_map =
        create_file(clr, &clr->files[MAP], NULL) && create_file(clr, &clr->files[IMAGE_LIST], NULL);
    uint32_t kind = has_map ? DUMP_AND_MAP : DUMP_ALONE;
    bool ok = ask(clr, ENABLE_FILES, &kind, sizeof kind, err);
    // A runtime that was slow to answer may yet start.
    clr->is_started = ok || err->kind == ERR_TRUNCATED;
    return ok;
}

static bool find_places(struct attached_clr *clr, struct error *err)
{
    CLEANUP(environment_free) struct environment environment = {0};
    struct proc_stat stat;
    if (!proc_read_status(clr->pid, &clr->status) || !proc_read_stat(clr->pid, clr->pid, &stat) ||
        !environment_of_process(&environment, clr->pid))
        return fail_os(err, "cannot read its environment");
    uint32_t pid = clr->status.inner_pid;
    const char *temporary = environment_get(&environment, "TMPDIR");
    clr->socket_folder = open_folder_of(clr->pid, temporary && *temporary ? temporary : "/tmp");
    clr->socket_name =
        xasprintf("dotnet-diagnostic-%" PRIu32 "-%" PRIu64 "-socket", pid, stat.start_ticks);
    clr->files[DUMP].name = xasprintf("jit-%" PRIu32 ".dump", pid);
    clr->files[MAP].name = xasprintf("perf-%" PRIu32 ".map", pid);
    clr->files[IMAGE_LIST].name = xasprintf("perfinfo-%" PRIu32 ".map", pid);
    const char *path = environment_get(&environment, "DOTNET_PerfMapJitDumpPath");
    path = path ? path : environment_get(&environment, "COMPlus_PerfMapJitDumpPath");
    clr->folder_path = xstrdup(path ? path : "/tmp");
    clr->folder = *clr->folder_path == '/' ? proc_open_folder(clr->pid, clr->folder_path) : -1;
    return clr->folder >= 0 ||
           fail(err, ERR_OS, "%s, where its dump would go, is missing or a link", clr->folder_path);
}

static bool enter(struct attached_clr *clr, struct error *err)
{
    return find_places(clr, err) &&
           (has_own_map(clr) ||
            (await_start(clr->pid, err) && has_room(clr->pid, err) && start_files(clr, err)));
}

// .NET 8 keeps its dump open and mapped. Emptied, that takes no room, and under another name no
// later recording takes it for a dump.
static void remove_file(int folder, const struct caused_file *file, bool is_off)
{
    struct stat ours, named;
    if (fstat(file->fd, &ours) != 0 || (is_off && ftruncate(file->fd, 0) != 0) ||
        fstatat(folder, file->name, &named, AT_SYMLINK_NOFOLLOW) != 0 ||
        named.st_ino != ours.st_ino)
        return;
    AUTO_FREE char *spent = xasprintf("%s.%d.spent", file->name, getpid());
    bool is_renamed = renameat2(folder, file->name, folder, spent, RENAME_NOREPLACE) == 0;
    unlinkat(folder, is_renamed ? spent : file->name, 0);
}

static bool is_running(uint32_t pid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, pid, &stat) && stat.state != 'Z';
}

// A runtime that shuts down removes its socket some time before its process ends.
static bool ends_soon(uint32_t pid)
{
    enum { LOOKS = 100, PAUSE_US = 10000 };
    for (int i = 0; i < LOOKS && is_running(pid); i++)
        usleep(PAUSE_US);
    return !is_running(pid);
}

// Of a process that has ended, only the files tell.
static bool has_given_up_dump(const struct attached_clr *clr)
{
    struct stat dump, map;
    return is_dotnet_without_dump(clr->pid) ||
           (fstat(clr->files[DUMP].fd, &dump) == 0 && fstat(clr->files[MAP].fd, &map) == 0 &&
            map.st_mtime > dump.st_mtime + 1);
}

static bool stop_files(const struct attached_clr *clr, struct warnings *warnings)
{
    if (has_given_up_dump(clr))
        warn_of(warnings,
                "the .NET process %" PRIu32 " gave up its dump, so ReadyToRun code that it first "
                "ran after that has no names; attach again, or start it under `jitsight record`",
                clr->pid);
    struct error err;
    if (ask(clr, DISABLE_FILES, NULL, 0, &err) || ends_soon(clr->pid))
        return true;
    warn_of(warnings, "the .NET process %" PRIu32 " may still write its dump: %s", clr->pid,
            err.text);
    return false;
}

static void leave(struct attachment *attachment, struct warnings *warnings)
{
    struct attached_clr *clr = (struct attached_clr *)attachment;
    bool is_off = !clr->is_started || stop_files(clr, warnings);
    for (struct caused_file *file = clr->files; file < clr->files + FILE_COUNT; file++) {
        if (file->fd >= 0)
            remove_file(clr->folder, file, is_off);
        close_descriptor(&file->fd);
        free(file->name);
    }
    close_descriptor(&clr->folder);
    close_descriptor(&clr->socket_folder);
    free(clr->socket_name);
    free(clr->folder_path);
    free(clr);
}

struct attachment *clr_attach(const struct attach_request *request)
{
    struct attached_clr *clr = xmalloc(sizeof *clr);
    *clr = (struct attached_clr){.base = {.leave = leave},
                                 .pid = request->pid,
                                 .socket_folder = -1,
                                 .folder = -1,
                                 .files = {{.fd = -1}, {.fd = -1}, {.fd = -1}}};
    struct error err;
    if (is_dotnet_without_dump(clr->pid) && !enter(clr, &err))
        warn_of(request->warnings, "the .NET process %" PRIu32 " did not list its code: %s",
                clr->pid, err.text);
    return &clr->base;
}
