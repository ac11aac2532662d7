#include "store/symbol_writer.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "os/kernel_settings.h"
#include "runtime/runtimes.h"

struct request {
    uint64_t module_number;
    struct module *module;
    struct sampled_offset sampled;
    bool is_last; // no offset: the module is to be destroyed
};

typedef VEC(struct request) request_vec;

struct symbol_writer {
    struct recording_writer *writer;
    pthread_t thread;
    struct id_map seen;
    request_vec gathered;
    VEC(struct module *) modules; // that were sampled; NULL once retired
    struct id_map seen_modules;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    request_vec submitted;
    uint64_t give_up_ns; // waiting for a spare CPU
    bool should_stop;
};

// A handler's instructions are annotated with its callees' samples too, so it need not be the leaf.
static bool is_bytecode_handler(const struct request *request)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct native_place place;
    module_resolve(request->module, request->sampled.offset, false, &arena, &place);
    return !place.gap && runtime_native_role(place.symbol.name).is_bytecode_handler;
}

static void write_symbols(struct symbol_writer *symbols, struct module *module,
                          const struct sampled_offset *offsets, size_t count)
{
    CLEANUP(buffer_free) struct buffer blob = {0};
    stored_symbols_encode(module, offsets, count, &blob);
    if (blob.count)
        recording_write_symbols(symbols->writer, (struct stored_symbols){blob.items, blob.count});
}

static void write_requests(struct symbol_writer *symbols, request_vec *requests)
{
    vec_sort_by(requests, module_number);
    AUTO_VEC VEC(struct sampled_offset) offsets = {0};
    vec_each (request, requests) {
        if (!request->is_last) {
            request->sampled.wants_code =
                request->sampled.wants_code || is_bytecode_handler(request);
            vec_push(&offsets, request->sampled);
        }
        if (request != &vec_last(requests) && request[1].module_number == request->module_number)
            continue;
        write_symbols(symbols, request->module, offsets.items, offsets.count);
        offsets.count = 0;
        if (request->is_last)
            module_destroy(request->module);
    }
    struct error reported_later;
    recording_flush(symbols->writer, false, &reported_later);
}

// The first symbols cost over 100 ms, which a program that keeps every CPU busy would feel. So they
// wait for a spare one, for the end, or until the run is long enough for that not to matter. A
// lower priority would do as well, but an ordinary user cannot raise it again for the finish.
static void await_spare_cpu(struct symbol_writer *symbols)
{
    enum { LOOK_MS = 20, LOOKS_IN_A_ROW = 2 };
    for (int spare_looks = 0; spare_looks < LOOKS_IN_A_ROW && !symbols->should_stop &&
                              monotonic_now_ns() < symbols->give_up_ns;) {
        uint64_t wake_ns = monotonic_now_ns() + LOOK_MS * NS_PER_MS;
        struct timespec wake = {(time_t)(wake_ns / NS_PER_SECOND), (long)(wake_ns % NS_PER_SECOND)};
        if (pthread_cond_clockwait(&symbols->has_work, &symbols->lock, CLOCK_MONOTONIC, &wake) != 0)
            spare_looks = has_spare_cpu() ? spare_looks + 1 : 0;
    }
}

static void *run(void *argument)
{
    struct symbol_writer *symbols = argument;
    for (;;) {
        pthread_mutex_lock(&symbols->lock);
        while (!symbols->submitted.count && !symbols->should_stop)
            pthread_cond_wait(&symbols->has_work, &symbols->lock);
        await_spare_cpu(symbols);
        AUTO_VEC request_vec requests = symbols->submitted;
        symbols->submitted = (request_vec){0};
        pthread_mutex_unlock(&symbols->lock);
        if (!requests.count)
            return NULL;
        write_requests(symbols, &requests);
    }
}

struct symbol_writer *symbol_writer_start(struct recording_writer *writer, struct error *err)
{
    enum { PATIENCE_SECONDS = 10 };
    struct symbol_writer *symbols = xmalloc(sizeof *symbols);
    *symbols =
        (struct symbol_writer){.writer = writer,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .has_work = PTHREAD_COND_INITIALIZER,
                               .give_up_ns = monotonic_now_ns() + PATIENCE_SECONDS * NS_PER_SECOND};
    if (start_thread(&symbols->thread, run, symbols, err))
        return symbols;
    free(symbols);
    return NULL;
}

void symbol_writer_hurry(struct symbol_writer *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    symbols->give_up_ns = 0;
    pthread_mutex_unlock(&symbols->lock);
}

void symbol_writer_add(struct symbol_writer *symbols, struct module *module, uint64_t offset,
                       bool is_leaf)
{
    if (id_map_number(&symbols->seen_modules, module_number(module)) == symbols->modules.count)
        vec_push(&symbols->modules, module);
    size_t known = symbols->seen.entries.count;
    id_map_slot(&symbols->seen, hash_pair(hash_word(module_number(module) * 2 + is_leaf), offset));
    if (symbols->seen.entries.count > known)
        vec_push(&symbols->gathered,
                 (struct request){module_number(module), module, {offset, is_leaf}});
}

void symbol_writer_submit(struct symbol_writer *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    vec_append(&symbols->submitted, symbols->gathered.items, symbols->gathered.count);
    pthread_cond_signal(&symbols->has_work);
    pthread_mutex_unlock(&symbols->lock);
    symbols->gathered.count = 0;
}

void symbol_writer_retire(struct symbol_writer *symbols, struct module *module)
{
    uint32_t index = id_map_get(&symbols->seen_modules, module_number(module));
    if (index == NO_ID) {
        module_destroy(module);
        return;
    }
    symbols->modules.items[index] = NULL;
    vec_push(&symbols->gathered, (struct request){module_number(module), module, .is_last = true});
    symbol_writer_submit(symbols);
}

void symbol_writer_finish(struct symbol_writer *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    symbols->should_stop = true;
    pthread_cond_signal(&symbols->has_work);
    pthread_mutex_unlock(&symbols->lock);
    pthread_join(symbols->thread, NULL);
    // A binary may have been overwritten since its last sample.
    vec_each (module, &symbols->modules)
        if (*module)
            write_symbols(symbols, *module, NULL, 0);
    vec_free(&symbols->modules);
    id_map_free(&symbols->seen_modules);
    id_map_free(&symbols->seen);
    vec_free(&symbols->gathered);
    free(symbols);
}
