#include "store/completer.h"

#include "profile/chain.h"
#include "profile/compilations.h"
#include "space/reader.h"
#include "store/symbol_writer.h"

// One address of one process, and the times between which it was sampled.
struct sampled_address {
    const struct process *process;
    uint64_t address, first_ns, last_ns;
    size_t code_count; // that the process had when this was last looked up
    bool is_leaf, is_kernel;
    bool is_fresh;   // sampled since then
    bool is_unnamed; // in generated code that nothing has named yet
};

struct completer {
    struct space *space;
    struct recording_writer *writer;
    struct symbol_writer *stored_symbols;
    VEC(struct sampled_address) addresses;
    struct hash_index index;
    struct id_map ended_processes;
    struct id_map stored_code;
    u32_vec living; // stored code whose end is not
    struct id_map sampled_functions;
    VEC(const struct process *) sampled; // whose other compilations are yet to be stored
    struct id_map sampled_processes;
    struct arena scratch;
};

struct completer *completer_create(struct space *space, struct recording_writer *writer,
                                   struct error *err)
{
    struct symbol_writer *stored_symbols = symbol_writer_start(writer, err);
    if (!stored_symbols)
        return NULL;
    struct completer *completer = xmalloc(sizeof *completer);
    *completer =
        (struct completer){.space = space, .writer = writer, .stored_symbols = stored_symbols};
    return completer;
}

void completer_hurry(struct completer *completer)
{
    symbol_writer_hurry(completer->stored_symbols);
}

static uint64_t hash_of(const struct sampled_address *sampled)
{
    return hash_pair((uintptr_t)sampled->process, sampled->address);
}

static void note_address(struct completer *completer, const struct sampled_address *seen)
{
    index_each (id, &completer->index, hash_of(seen)) {
        struct sampled_address *known = &completer->addresses.items[id];
        if (known->address == seen->address && known->process == seen->process) {
            known->first_ns = MIN(known->first_ns, seen->first_ns);
            known->last_ns = MAX(known->last_ns, seen->last_ns);
            known->is_leaf |= seen->is_leaf;
            known->is_fresh = true;
            return;
        }
    }
    index_add(&completer->index, hash_of(seen), (uint32_t)completer->addresses.count);
    vec_push(&completer->addresses, *seen);
}

void completer_note(struct completer *completer, const struct process *process,
                    const struct sample_event *sample)
{
    struct sampled_address seen = {
        .first_ns = sample->time_ns, .last_ns = sample->time_ns, .is_leaf = true, .is_fresh = true};
    const struct process *kernel = space_process(completer->space, KERNEL_PID, 0);
    for (struct chain_walk walk = chain_begin(sample, sample->chain); chain_next(&walk);
         seen.is_leaf = false) {
        seen.is_kernel = walk.mode == MODE_KERNEL;
        seen.process = seen.is_kernel ? kernel : process;
        seen.address = walk.address;
        if (walk.mode != MODE_OTHER)
            note_address(completer, &seen);
    }
    seen.process = process;
    seen.is_leaf = true;
    seen.is_kernel = false;
    for (uint32_t i = 0; i + BRANCH_WORDS <= sample->branches.count; i += BRANCH_WORDS) {
        for (uint32_t end = 0; end < 2; end++) {
            seen.address = word_at(sample->branches, i + end);
            note_address(completer, &seen);
        }
    }
}

void completer_end_process(struct completer *completer, const struct process *process)
{
    id_map_number(&completer->ended_processes, process_number(process));
}

static struct stored_code_event stored_event(const struct jit_code *code, enum code_change change)
{
    bool is_load = change == CODE_LOAD, is_exact = code->source->timing == TIMING_EXACT;
    return (struct stored_code_event){
        .pid = process_pid(code->process),
        .process_time_ns = process_start_ns(code->process),
        .timing = code->source->timing,
        .complete_until_ns = is_exact ? code->source->complete_until_ns : 0,
        .serial = code->id,
        .event = {.change = change,
                  .time_ns = is_load ? code->from_ns : code->until_ns,
                  .uncertain_ms = is_load ? code->from_uncertain_ms : code->until_uncertain_ms,
                  .address = code->address,
                  .size = is_load ? code->size : 0},
    };
}

// False if it was claimed before.
static bool claim_code(struct completer *completer, uint32_t id)
{
    size_t known = completer->stored_code.entries.count;
    return id_map_number(&completer->stored_code, id) == known;
}

static void write_load(struct completer *completer, const struct jit_code *code,
                       const struct code_details *details)
{
    struct stored_code_event load = stored_event(code, CODE_LOAD);
    recording_write_code(completer->writer, &load, details);
    vec_push(&completer->living, code->id);
}

static uint64_t function_key(const struct jit_code *code, const struct code_details *details)
{
    return hash_pair(process_number(code->process), function_name_key(&details->function));
}

static void store_code(struct completer *completer, uint32_t id)
{
    if (id == NO_ID || !claim_code(completer, id))
        return;
    struct code_details details;
    arena_reset(&completer->scratch);
    if (!space_describe(completer->space, id, CODE_POSITIONS | CODE_BYTES, &completer->scratch,
                        &details))
        return;
    struct jit_code code = space_code(completer->space, id);
    write_load(completer, &code, &details);
    id_map_number(&completer->sampled_functions, function_key(&code, &details));
    size_t known = completer->sampled_processes.entries.count;
    if (id_map_number(&completer->sampled_processes, process_number(code.process)) == known)
        vec_push(&completer->sampled, code.process);
}

static bool has_ended(const struct completer *completer, const struct process *process)
{
    return id_map_get(&completer->ended_processes, process_number(process)) != NO_ID;
}

// Stores, by name alone, the unsampled compilations of sampled functions, so that they can be
// counted.
static void store_other_compilations(struct completer *completer, const struct process *process)
{
    const struct reader *finder = process_readers(process);
    while (finder && !finder->finds_compilations)
        finder = finder->next;
    for (size_t i = 0; i < process_code_count(process); i++) {
        struct jit_code code = space_code(completer->space, process_code_id(process, i));
        struct code_details details;
        if ((!finder || code.source == &finder->source) &&
            id_map_get(&completer->stored_code, code.id) == NO_ID &&
            describe_compilation(completer->space, &code, &completer->scratch, &details) &&
            id_map_get(&completer->sampled_functions, function_key(&code, &details)) != NO_ID &&
            claim_code(completer, code.id))
            write_load(completer, &code, &details);
    }
}

// That is done once for each process, when it has ended or the file does.
static void complete_processes(struct completer *completer, bool is_last)
{
    vec_each (process, &completer->sampled)
        if (is_last || has_ended(completer, *process))
            store_other_compilations(completer, *process);
    vec_keep_if(process, &completer->sampled, !has_ended(completer, *process));
}

// What ended a piece of code may never be sampled, so the end is stored by itself.
static void store_ends(struct completer *completer)
{
    size_t kept = 0;
    vec_each (id, &completer->living) {
        if (!space_has_code(completer->space, *id))
            continue;
        struct jit_code code = space_code(completer->space, *id);
        if (code.until_ns != UINT64_MAX) {
            struct stored_code_event unload = stored_event(&code, CODE_UNLOAD);
            recording_write_code(completer->writer, &unload, NULL);
        } else if (!has_ended(completer, code.process)) {
            completer->living.items[kept++] = *id;
        }
    }
    completer->living.count = kept;
}

static void store_owners(struct completer *completer, struct sampled_address *sampled)
{
    sampled->is_fresh = sampled->is_unnamed = false;
    sampled->code_count = process_code_count(sampled->process);
    for (uint64_t time_ns = sampled->first_ns;;) {
        struct owner owner =
            space_owner(completer->space, sampled->process, sampled->address, time_ns);
        store_code(completer, owner.code);
        store_code(completer, owner.rival);
        if (owner.mapping && owner.mapping->module)
            symbol_writer_add(completer->stored_symbols, owner.mapping->module,
                              mapping_offset(owner.mapping, sampled->address), sampled->is_leaf);
        else if (sampled->is_kernel)
            symbol_writer_add(completer->stored_symbols, space_kernel(completer->space),
                              sampled->address, false);
        else
            sampled->is_unnamed |= owner.mapping && owner.code == NO_ID;
        if (owner.until_ns > sampled->last_ns || owner.until_ns <= time_ns)
            return;
        time_ns = owner.until_ns;
    }
}

static bool must_wait(const struct completer *completer, const struct sampled_address *sampled,
                      uint64_t now_ns)
{
    if (now_ns == ALL_CODE_KNOWN || sampled->is_kernel || has_ended(completer, sampled->process))
        return false;
    uint64_t known_ns = MIN(now_ns, process_code_known_until_ns(sampled->process));
    return sampled->is_unnamed || known_ns < add_saturating(sampled->last_ns, 2 * LATE_CODE_NS);
}

void completer_store(struct completer *completer, uint64_t now_ns)
{
    index_free(&completer->index);
    uint32_t kept = 0;
    vec_each (sampled, &completer->addresses) {
        if (sampled->is_fresh || sampled->code_count != process_code_count(sampled->process))
            store_owners(completer, sampled);
        if (must_wait(completer, sampled, now_ns)) {
            index_add(&completer->index, hash_of(sampled), kept);
            completer->addresses.items[kept++] = *sampled;
        }
    }
    completer->addresses.count = kept;
    complete_processes(completer, false);
    store_ends(completer);
    symbol_writer_submit(completer->stored_symbols);
}

void completer_retire(struct completer *completer, struct module *module)
{
    symbol_writer_retire(completer->stored_symbols, module);
}

void completer_finish(struct completer *completer)
{
    if (!completer)
        return;
    complete_processes(completer, true);
    store_ends(completer);
    symbol_writer_finish(completer->stored_symbols);
    id_map_free(&completer->sampled_functions);
    vec_free(&completer->addresses);
    index_free(&completer->index);
    id_map_free(&completer->ended_processes);
    id_map_free(&completer->stored_code);
    vec_free(&completer->sampled);
    id_map_free(&completer->sampled_processes);
    vec_free(&completer->living);
    arena_free(&completer->scratch);
    free(completer);
}
