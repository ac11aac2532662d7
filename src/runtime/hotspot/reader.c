#include "runtime/hotspot/hotspot.h"

#include "base/text.h"
#include "binary/elf/symbols.h"
#include "os/proc.h"
#include "runtime/hotspot/frames.h"

// Reading the tables takes a millisecond, so a JVM that does not start is asked ever more rarely.
#define FIRST_START_PAUSE_NS (2 * NS_PER_MS)
#define LONGEST_START_PAUSE_NS NS_PER_SECOND

static bool try_to_read_layout(struct hotspot *jvm)
{
    if (jvm->read_ns < jvm->next_start_ns)
        return false;
    jvm->next_start_ns = jvm->read_ns + jvm->start_pause_ns;
    jvm->start_pause_ns =
        MIN(jvm->start_pause_ns + jvm->start_pause_ns / 4, LONGEST_START_PAUSE_NS);
    return hotspot_read_layout(jvm->memory, &jvm->library, &jvm->layout, &jvm->failure);
}

// The first stubs run before the JVM is whole. It is, once it has the stub that calls Java.
static void follow_start(struct hotspot *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    if (!jvm->is_ready && !try_to_read_layout(jvm))
        return;
    jvm->call_stub_return = remote_u64(jvm->memory, layout->call_stub_return);
    jvm->is_ready = code_cache_open(jvm);
    if (!jvm->call_stub_return)
        return;
    if (!jvm->is_ready)
        error_set(&jvm->failure, ERR_UNSUPPORTED, "the code cache of this HotSpot %u is unknown",
                  layout->version);
    jvm->uses_jvmci = hotspot_flag(jvm->memory, layout, "UseJVMCICompiler", false);
    jvm->has_all_positions = hotspot_flag(jvm->memory, layout, "DebugNonSafepoints", false);
    jvm->reader.omits_frame_pointers =
        !hotspot_flag(jvm->memory, layout, "PreserveFramePointer", false);
    unloading_open(jvm);
}

bool hotspot_advance(struct hotspot *jvm, uint64_t time_ns)
{
    jvm->time_ns = time_ns;
    if (!jvm->memory || jvm->failure.kind == ERR_UNSUPPORTED)
        return false;
    if (time_ns <= jvm->read_ns)
        return jvm->is_ready;
    jvm->read_ns = remote_memory_refresh(jvm->memory, time_ns);
    if (jvm->call_stub_return)
        unloading_check(jvm);
    else
        follow_start(jvm);
    if (jvm->failure.kind == ERR_UNSUPPORTED)
        jvm->reader.note = pool_format(&jvm->strings, "A JVM was not read: %s.", jvm->failure.text);
    return jvm->is_ready;
}

static bool owns(struct runtime_step *step, uint64_t address, uint64_t time_ns)
{
    struct hotspot *jvm = hotspot_of_step(step);
    // A sample with no Java frame costs no look at the JVM.
    if (jvm->call_stub_return && !code_cache_holds(jvm, address))
        return false;
    return hotspot_advance(jvm, time_ns) && code_cache_holds(jvm, address);
}

static uint64_t look_up(struct code_source *source, uint64_t address, uint64_t time_ns)
{
    struct hotspot *jvm = (struct hotspot *)source;
    if (!owns(&jvm->step, address, time_ns))
        return address;
    struct blob *blob = blob_at(jvm, address, true);
    if (!blob)
        return source_load_unread(jvm);
    source_load_blob(jvm, blob);
    return address;
}

// A jmethodID points to the word that holds its method's address.
static uint64_t place_frame(struct reader *reader, uint64_t id, uint64_t bci, uint64_t time_ns)
{
    struct hotspot *jvm = (struct hotspot *)reader;
    struct method *method =
        hotspot_advance(jvm, time_ns) ? method_at(jvm, remote_u64(jvm->memory, id), true) : NULL;
    return method && method->lifetime.from_ns <= time_ns && bci < MAX(method->code_size, 1u)
               ? source_load_method(jvm, method) + bci
               : source_load_unread(jvm);
}

static void close_memory(struct code_source *source)
{
    struct hotspot *jvm = (struct hotspot *)source;
    jvm->is_ready = false;
    remote_memory_close(jvm->memory);
    jvm->memory = NULL;
    vec_each (blob, &jvm->blobs)
        blob_drop_details(*blob);
    range_set_free(&jvm->living_blobs);
    range_set_free(&jvm->stubs.ranges);
    vec_free(&jvm->dead_blobs);
    vec_free(&jvm->methods);
    vec_free(&jvm->method_entries);
    vec_free(&jvm->threads);
    id_map_free(&jvm->blob_name_ids);
    id_map_free(&jvm->method_ids);
    id_map_free(&jvm->thread_ids);
}

static void destroy(struct code_source *source)
{
    struct hotspot *jvm = (struct hotspot *)source;
    if (jvm->memory)
        close_memory(source);
    vec_free(&jvm->blobs);
    pool_free(&jvm->strings);
    arena_free(&jvm->arena);
    free(jvm);
}

struct reader *hotspot_open_library(const struct reader_options *options,
                                    const struct hotspot_library *library)
{
    static const struct cpu *const cpus[ARCH_COUNT] = {
        [ARCH_X86_64] = &hotspot_x86_64, [ARCH_AARCH64] = &hotspot_aarch64};
    static const struct code_source_ops ops = {.describe = source_describe,
                                               .destroy = destroy,
                                               .close_file = close_memory,
                                               .look_up = look_up};
    if (!cpus[options->architecture])
        return NULL;
    struct proc_status status;
    struct hotspot *jvm = xmalloc(sizeof *jvm);
    *jvm = (struct hotspot){
        .reader = options->reader,
        .step = {.owns = owns, .walk = hotspot_walk, .resume = hotspot_resume},
        .memory = options->memory,
        .library = *library,
        .architecture = options->architecture,
        .cpu = cpus[options->architecture],
        .has_own_tids =
            proc_read_status(options->reader.source.pid, &status) && status.inner_pid != status.pid,
        .start_pause_ns = FIRST_START_PAUSE_NS,
    };
    jvm->reader.source.ops = &ops;
    jvm->reader.step = &jvm->step;
    jvm->reader.place_frame = place_frame;
    jvm->reader.thread_name = java_thread_name;
    return &jvm->reader;
}

struct reader *hotspot_open(const struct reader_options *options)
{
    struct hotspot_library library = {0};
    if (architecture_from_elf(options->elf->machine) != options->architecture)
        return NULL;
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        struct elf_export symbol;
        if (!elf_find_export(options->elf, hotspot_export_names[i], &symbol))
            return NULL;
        library.exports[i] = options->bias + symbol.svma;
    }
    vec_each (section, &options->elf->sections)
        if (text_equal(section->name, ".bss")) {
            library.bss_start = options->bias + section->svma;
            library.bss_end = library.bss_start + section->size;
        }
    struct reader *reader = hotspot_open_library(options, &library);
    if (reader)
        watch_traps((struct hotspot *)reader, options->elf, options->bias);
    return reader;
}
