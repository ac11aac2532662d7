#include "store/symbol_writer.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "os/kernel_settings.h"
#include "runtime/runtime.h"

struct request {
    uint64_t module_number;
    struct module *module;
    struct sampled_offset sampled;
    bool is_last; // no offset: the module is to be destroyed
};

typedef VEC(struct request) request_vec;

struct fact_writer {
    struct recording_writer *writer;
    pthread_t thread;
    struct id_map seen;
    request_vec gathered;
    VEC(struct module *) modules; // that were sampled; NULL once retired
    struct id_map seen_modules;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    request_vec submitted;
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

static void write_facts(struct fact_writer *facts, struct module *module,
                        const struct sampled_offset *offsets, size_t count)
{
    CLEANUP(buffer_free) struct buffer blob = {0};
    facts_encode(module, offsets, count, &blob);
    if (blob.count)
        recording_write_facts(facts->writer, (struct stored_facts){blob.items, blob.count});
}

static void write_requests(struct fact_writer *facts, request_vec *requests)
{
    vec_sort_by(requests, module_number);
    VEC(struct sampled_offset) offsets = {0};
    vec_each (request, requests) {
        if (!request->is_last) {
            request->sampled.wants_code =
                request->sampled.wants_code || is_bytecode_handler(request);
            vec_push(&offsets, request->sampled);
        }
        if (request != &vec_last(requests) && request[1].module_number == request->module_number)
            continue;
        write_facts(facts, request->module, offsets.items, offsets.count);
        offsets.count = 0;
        if (request->is_last)
            module_destroy(request->module);
    }
    vec_free(&offsets);
    struct error reported_later;
    recording_flush(facts->writer, false, &reported_later);
}

// The first symbols cost over 100 ms, which a program that keeps every CPU busy would feel. So they
// wait for a spare one, for the end, or until the run is long enough for that not to matter. A
// lower priority would do as well, but an ordinary user cannot raise it again for the finish.
static void await_spare_cpu(struct fact_writer *facts, uint64_t give_up_ns)
{
    enum { LOOK_MS = 20, LOOKS_IN_A_ROW = 2 };
    for (int spare_looks = 0;
         spare_looks < LOOKS_IN_A_ROW && !facts->should_stop && monotonic_now_ns() < give_up_ns;) {
        uint64_t wake_ns = monotonic_now_ns() + LOOK_MS * NS_PER_MS;
        struct timespec wake = {(time_t)(wake_ns / NS_PER_SECOND), (long)(wake_ns % NS_PER_SECOND)};
        if (pthread_cond_clockwait(&facts->has_work, &facts->lock, CLOCK_MONOTONIC, &wake) != 0)
            spare_looks = has_spare_cpu() ? spare_looks + 1 : 0;
    }
}

static void *run(void *argument)
{
    enum { PATIENCE_SECONDS = 10 };
    struct fact_writer *facts = argument;
    uint64_t give_up_ns = monotonic_now_ns() + PATIENCE_SECONDS * NS_PER_SECOND;
    for (;;) {
        pthread_mutex_lock(&facts->lock);
        while (!facts->submitted.count && !facts->should_stop)
            pthread_cond_wait(&facts->has_work, &facts->lock);
        await_spare_cpu(facts, give_up_ns);
        request_vec requests = facts->submitted;
        facts->submitted = (request_vec){0};
        pthread_mutex_unlock(&facts->lock);
        bool is_done = !requests.count;
        if (!is_done)
            write_requests(facts, &requests);
        vec_free(&requests);
        if (is_done)
            return NULL;
    }
}

struct fact_writer *fact_writer_start(struct recording_writer *writer, struct error *err)
{
    struct fact_writer *facts = xmalloc(sizeof *facts);
    *facts = (struct fact_writer){
        .writer = writer, .lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    if (start_thread(&facts->thread, run, facts, err))
        return facts;
    free(facts);
    return NULL;
}

void fact_writer_add(struct fact_writer *facts, struct module *module, uint64_t offset,
                     bool is_leaf)
{
    if (id_map_number(&facts->seen_modules, module_number(module)) == facts->modules.count)
        vec_push(&facts->modules, module);
    size_t known = facts->seen.entries.count;
    id_map_slot(&facts->seen, hash_pair(hash_word(module_number(module) * 2 + is_leaf), offset));
    if (facts->seen.entries.count > known)
        vec_push(&facts->gathered,
                 (struct request){module_number(module), module, {offset, is_leaf}});
}

void fact_writer_submit(struct fact_writer *facts)
{
    pthread_mutex_lock(&facts->lock);
    vec_append(&facts->submitted, facts->gathered.items, facts->gathered.count);
    pthread_cond_signal(&facts->has_work);
    pthread_mutex_unlock(&facts->lock);
    facts->gathered.count = 0;
}

void fact_writer_retire(struct fact_writer *facts, struct module *module)
{
    uint32_t index = id_map_get(&facts->seen_modules, module_number(module));
    if (index == NO_ID) {
        module_destroy(module);
        return;
    }
    facts->modules.items[index] = NULL;
    vec_push(&facts->gathered, (struct request){module_number(module), module, .is_last = true});
    fact_writer_submit(facts);
}

void fact_writer_finish(struct fact_writer *facts)
{
    if (!facts)
        return;
    pthread_mutex_lock(&facts->lock);
    facts->should_stop = true;
    pthread_cond_signal(&facts->has_work);
    pthread_mutex_unlock(&facts->lock);
    pthread_join(facts->thread, NULL);
    // A binary may have been overwritten since its last sample.
    vec_each (module, &facts->modules)
        if (*module)
            write_facts(facts, *module, NULL, 0);
    vec_free(&facts->modules);
    id_map_free(&facts->seen_modules);
    id_map_free(&facts->seen);
    vec_free(&facts->gathered);
    free(facts);
}
