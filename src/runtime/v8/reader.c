#include "runtime/v8/deopt/bailouts.h"
#include "runtime/v8/engine.h"

// For as long as this, the same closure at the same code is taken to be the same function.
#define PATIENCE_NS (500 * NS_PER_MS)
// In less time, what is on a stack does not die, get swept, and make way for other hot code.
#define BRIEF_NS (50 * NS_PER_MS)
// Neither holds for this long, once a program has shown that it replaces its code so quickly.
#define WARY_NS (10 * NS_PER_SECOND)

void v8_refresh(struct v8 *v8)
{
    if (v8->time_ns > v8->read_ns)
        v8->read_ns = remote_memory_refresh(v8->memory, v8->time_ns);
}

void v8_read_anew(struct v8 *v8)
{
    v8->read_ns = remote_memory_refresh(v8->memory, v8->read_ns + 1);
}

static bool is_same_closure(const struct v8 *v8, struct last_check check, uint64_t closure)
{
    return is_object(closure) && closure == check.closure && v8->time_ns >= v8->wary_until_ns;
}

bool check_is_fresh(const struct v8 *v8, struct last_check check, uint64_t closure)
{
    return v8->time_ns <= check.time_ns ||
           (is_same_closure(v8, check, closure) && v8->time_ns < check.time_ns + PATIENCE_NS);
}

bool check_outlasts(const struct v8 *v8, struct last_check check, uint64_t closure)
{
    return is_same_closure(v8, check, closure) ||
           (v8->time_ns >= v8->wary_until_ns && v8->time_ns < check.time_ns + BRIEF_NS);
}

void v8_note_reuse(struct v8 *v8, struct last_check check)
{
    if (v8->read_ns < check.time_ns + PATIENCE_NS)
        v8->wary_until_ns = v8->read_ns + WARY_NS;
}

bool v8_read_is_prompt(const struct v8 *v8)
{
    return v8->time_ns >= v8->wary_until_ns && v8->read_ns < v8->time_ns + BRIEF_NS;
}

// Any thread but the first that runs JavaScript is a worker.
static const char *thread_name(struct reader *reader, uint32_t tid, uint64_t time_ns)
{
    (void)time_ns;
    struct v8 *v8 = (struct v8 *)reader;
    uint32_t number = id_map_get(&v8->workers, tid);
    return number == NO_ID ? NULL : pool_format(&v8->strings, "WorkerThread %u", number + 1);
}

static void close_memory(struct code_source *source)
{
    struct v8 *v8 = (struct v8 *)source;
    remote_memory_close(v8->memory);
    v8->memory = NULL;
    vec_each (code, &v8->codes)
        v8_drop_details(*code);
    vec_each (script, &v8->scripts)
        v8_drop_source(*script);
    vec_each (page, &v8->pages)
        vec_free(&page->seen);
    v8_free_wasm(v8);
    range_set_free(&v8->living_code);
    vec_free(&v8->bytecodes);
    vec_free(&v8->dead_code);
    vec_free(&v8->pages);
    vec_free(&v8->survey.pages);
    vec_free(&v8->survey.found);
    free(v8->survey.words);
    v8->survey.words = NULL;
    struct id_map *const maps[] = {&v8->map_types,      &v8->script_ids, &v8->function_ids,
                                   &v8->bytecode_ids,   &v8->page_ids,   &v8->workers,
                                   &v8->compilation_ids};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        id_map_free(maps[i]);
}

static void destroy(struct code_source *source)
{
    struct v8 *v8 = (struct v8 *)source;
    close_memory(source);
    vec_each (code, &v8->codes)
        free(*code);
    vec_each (function, &v8->functions)
        free(*function);
    vec_each (script, &v8->scripts)
        free(*script);
    vec_free(&v8->codes);
    vec_free(&v8->functions);
    vec_free(&v8->scripts);
    pool_free(&v8->strings);
    free(v8);
}

struct reader *v8_open_layout(const struct reader_options *options, const struct v8_layout *layout)
{
    static const struct v8_registers x86_64 = {.closure = 5,
                                               .bytecode = 12,
                                               .bytecode_offset = 9,
                                               .dispatch_table = 15,
                                               .reload = 0xe0658b4c};
    static const struct v8_registers aarch64 = {.closure = 1,
                                                .bytecode = 20,
                                                .bytecode_offset = 19,
                                                .dispatch_table = 21,
                                                .reload = 0xf85e03b4};
    static const struct code_source_ops ops = {.describe = v8_describe,
                                               .destroy = destroy,
                                               .close_file = close_memory,
                                               .look_up = v8_look_up};
    struct v8 *v8 = xmalloc(sizeof *v8);
    *v8 = (struct v8){.reader = options->reader,
                      .step = {.keeps_record = v8_keeps_record,
                               .load_leaf = v8_load_leaf,
                               .name_frames = v8_name_frames},
                      .memory = options->memory,
                      .layout = *layout,
                      .binary = options->elf,
                      .bias = options->bias,
                      .architecture = options->architecture,
                      .registers = options->architecture == ARCH_X86_64 ? &x86_64 : &aarch64};
    v8->reader.source.ops = &ops;
    v8->reader.place_allocation = v8_place_allocation;
    v8->reader.compact = v8_compact;
    v8->reader.step = &v8->step;
    v8->reader.finds_compilations = layout->release;
    v8->reader.thread_name = thread_name;
    v8_watch_bailouts(v8);
    return &v8->reader;
}

// A reader that reads nothing, and says why.
static struct reader *refuse(const struct reader_options *options, const struct error *cause)
{
    struct v8 *v8 = (struct v8 *)v8_open_layout(options, &(struct v8_layout){0});
    close_memory(&v8->reader.source);
    v8->reader.step = NULL;
    v8->reader.note =
        pool_format(&v8->strings,
                    "A Node was not read, since %s. Its JavaScript has names only with "
                    "`--perf-prof --interpreted-frames-native-stack`.",
                    cause->text);
    return &v8->reader;
}

struct reader *v8_open(const struct reader_options *options)
{
    // The symbols take milliseconds to search, and a build may start Node hundreds of times.
    static _Thread_local struct v8_layout layout;
    static _Thread_local struct build_id layout_of;
    const struct build_id *id = &options->elf->build_id;
    struct error err;
    if (architecture_from_elf(options->elf->machine) != options->architecture)
        return NULL;
    if (!id->size || memcmp(id, &layout_of, sizeof *id) != 0) {
        layout_of = (struct build_id){0};
        if (!v8_read_layout(options->elf, &layout, &err))
            return err.kind == ERR_ABSENT ? NULL : refuse(options, &err);
        layout_of = *id;
    }
    if (options->architecture == ARCH_X86_64 || options->architecture == ARCH_AARCH64)
        return v8_open_layout(options, &layout);
    error_set(&err, ERR_UNSUPPORTED, "its processor is neither x86-64 nor 64-bit ARM");
    return refuse(options, &err);
}
