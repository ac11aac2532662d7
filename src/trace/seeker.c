#include "trace/seeker.h"

#include "base/buffer.h"
#include "base/text.h"
#include "binary/module_functions.h"
#include "runtime/runtimes.h"
#include "trace/breakpoints.h"
#include "trace/remote.h"

#include <inttypes.h>

struct searched_module {
    struct module *module;
    found_function_vec found;
};

struct sought_process {
    struct breakpoints breakpoints;
    u32_vec new_code; // of the function: it awaits a stop of one of the process's threads
    bool is_32_bit;
};

static void clear_process(struct sought_process *process)
{
    breakpoints_clear(&process->breakpoints);
    vec_free(&process->new_code);
}

void seeker_free(struct seeker *seeker)
{
    vec_each (process, &seeker->processes) {
        clear_process(*process);
        free(*process);
    }
    vec_each (searched, &seeker->modules)
        vec_free(&searched->found);
    vec_free(&seeker->processes);
    vec_free(&seeker->modules);
    id_map_free(&seeker->process_numbers);
    id_map_free(&seeker->module_numbers);
}

static struct sought_process *process_of(struct seeker *seeker, pid_t pid)
{
    uint32_t number = id_map_number(&seeker->process_numbers, (uint64_t)pid);
    if (number == seeker->processes.count)
        vec_push(&seeker->processes, xcalloc(1, sizeof(struct sought_process)));
    return seeker->processes.items[number];
}

static bool accepts_tier(struct seeker *seeker, enum tier tier)
{
    seeker->tiers_seen |= 1u << tier;
    return !seeker->options.has_tier || tier == seeker->options.tier;
}

static void add_site(struct seeker *seeker, const struct stop *stop, uint64_t address,
                     uint32_t code, const uint8_t *recorded)
{
    struct site site = {.address = address, .code = code, .is_hardware = seeker->uses_hardware};
    if (breakpoints_add(&process_of(seeker, stop->pid)->breakpoints, stop->tid, site, recorded))
        seeker->has_site = true;
    else
        warn_of(seeker->warnings,
                "a copy of %s cannot be written to and no hardware breakpoint is free, so its "
                "calls are missed",
                seeker->options.function);
}

static void search_mapping(struct seeker *seeker, const struct stop *stop, uint64_t start)
{
    const struct mapping *mapping = snapshot_owner(seeker->snapshot, stop->pid, start).mapping;
    // Our own wrappers have the names of libc's functions, and would double their calls.
    if (!mapping || !mapping->module ||
        starts_with(path_basename(mapping->path), "libjitsight-preload"))
        return;
    uint32_t number = id_map_number(&seeker->module_numbers, module_number(mapping->module));
    if (number == seeker->modules.count) {
        vec_push(&seeker->modules, (struct searched_module){mapping->module});
        module_find_functions(mapping->module, seeker->options.function,
                              &vec_last(&seeker->modules).found);
    }
    vec_each (found, &seeker->modules.items[number].found) {
        uint64_t distance = found->offset - mapping->file_offset,
                 address = mapping->start + distance;
        seeker->has_seen_resolver |= found->is_resolver;
        if (!found->is_resolver && distance < mapping->size &&
            accepts_tier(seeker,
                         snapshot_place(seeker->snapshot, stop->pid, address, false).function.tier))
            add_site(seeker, stop, address, NO_ID, NULL);
    }
}

// "Hot.run" and "run" both name the method run of pkg.Hot.
static bool is_called(const char *name, const char *wanted)
{
    if (!name || !ends_with(name, wanted))
        return false;
    size_t start = strlen(name) - strlen(wanted);
    return !start || name[start - 1] == '.' || name[start - 1] == ':';
}

static void search_new_code(struct seeker *seeker)
{
    struct space *space = seeker->snapshot->space;
    CLEANUP(arena_free) struct arena arena = {0};
    for (; seeker->next_code < space_code_count(space); seeker->next_code++) {
        struct code_details details;
        arena_reset(&arena);
        if (!space_describe(space, seeker->next_code, CODE_NAME, &arena, &details) ||
            !is_called(details.function.name, seeker->options.function) ||
            !accepts_tier(seeker, details.tier))
            continue;
        pid_t pid = (pid_t)process_pid(space_code(space, seeker->next_code).process);
        u32_vec *waiting = &process_of(seeker, pid)->new_code;
        vec_push(waiting, seeker->next_code);
    }
}

static bool may_have_second_entry(const struct code_details *details)
{
    for (runtime_list row = runtimes; details->tier_word && *row; row++)
        if (matches_any((*row)->two_entry_tiers, details->tier_word))
            return true;
    return false;
}

// The offset of an instruction that every call reaches with the stack as its caller left it.
// Both entries lead to the first instruction that names the stack pointer.
static uint32_t code_entry_offset(const struct code_details *details)
{
    enum { MAX_CHECK_BYTES = 96 };
    struct disassembler_options options = {.architecture = architecture_of_host()};
    struct disassembler *disassembler = details->bytes && may_have_second_entry(details)
                                            ? disassembler_create(options, NULL)
                                            : NULL;
    uint32_t entry = 0;
    struct instruction instruction;
    for (uint32_t at = 0;
         disassembler && at < MIN(details->size, (uint32_t)MAX_CHECK_BYTES) &&
         disassemble(disassembler, details->bytes + at, details->size - at, at, &instruction);
         at += instruction.size) {
        if (strstr(instruction.text, "sp") || strstr(instruction.text, "push")) {
            entry = at;
            break;
        }
    }
    disassembler_destroy(disassembler);
    return entry;
}

static void add_code_site(struct seeker *seeker, const struct stop *stop, uint32_t id)
{
    struct jit_code code = space_code(seeker->snapshot->space, id);
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details details;
    if (snapshot_owner(seeker->snapshot, stop->pid, code.address).code != id ||
        !space_describe(seeker->snapshot->space, id, CODE_BYTES, &arena, &details))
        return;
    uint32_t entry = code_entry_offset(&details);
    bool has_bytes = details.bytes && details.size - entry >= MAX_TRAP_BYTES;
    add_site(seeker, stop, code.address + entry, id, has_bytes ? details.bytes + entry : NULL);
}

static void drop_dead_sites(struct seeker *seeker, const struct stop *stop)
{
    struct breakpoints *set = &process_of(seeker, stop->pid)->breakpoints;
    for (size_t i = set->sites.count; i--;) {
        const struct site *site = &set->sites.items[i];
        if (site->code == NO_ID
                ? !snapshot_has_mapping(seeker->snapshot, stop->pid, site->address)
                : snapshot_owner(seeker->snapshot, stop->pid, site->address).code != site->code)
            breakpoints_drop(set, stop->tid, i);
    }
}

// The snapshot's last mappings are new.
static void update_sites(struct seeker *seeker, const struct stop *stop, size_t mapping_count)
{
    struct snapshot *snapshot = seeker->snapshot;
    struct sought_process *process = process_of(seeker, stop->pid);
    uint64_t version = process->breakpoints.version;
    if (process->is_32_bit)
        return;
    search_new_code(seeker);
    drop_dead_sites(seeker, stop);
    for (size_t i = snapshot->mappings.count - mapping_count; i < snapshot->mappings.count; i++)
        search_mapping(seeker, stop, snapshot->mappings.items[i].mapping.start);
    vec_each (id, &process->new_code)
        add_code_site(seeker, stop, *id);
    process->new_code.count = 0;
    if (process->breakpoints.version != version)
        tracer_interrupt(seeker->tracer, stop->pid, stop->tid);
}

static void take_exec(struct seeker *seeker, const struct stop *stop)
{
    struct sought_process *process = process_of(seeker, stop->pid);
    struct registers registers;
    process->is_32_bit = !arch_read_registers(stop->tid, false, &registers);
    if (process->is_32_bit)
        warn_of(seeker->warnings, "32-bit programs cannot be traced, and the command runs one");
    else if (!seeker->has_probed && !seeker->options.avoids_hardware)
        seeker->uses_hardware = hardware_breakpoints_work(stop->tid);
    seeker->has_probed |= !process->is_32_bit;
    update_sites(seeker, stop,
                 snapshot_read_mappings(seeker->snapshot, stop->pid, monotonic_now_ns()));
}

// A process has the breakpoints of its parent, until it calls exec.
static void follow_life(struct seeker *seeker, const struct stop *stop)
{
    struct sought_process *process = process_of(seeker, stop->pid);
    if (stop->kind == STOP_EXEC) {
        clear_process(process);
        stop->tracee->breakpoint_version = stop->tracee->passing = 0;
        stop->tracee->has_breakpoints = false;
    } else if (stop->kind == STOP_BIRTH && stop->tid == stop->pid) {
        const struct sought_process *parent = process_of(seeker, stop->parent);
        clear_process(process);
        breakpoints_inherit(&process->breakpoints, &parent->breakpoints);
        process->is_32_bit = parent->is_32_bit;
    }
}

static void end_passing(struct seeker *seeker, const struct stop *stop)
{
    struct registers registers;
    // A signal came first, so the thread will hit the breakpoint again for the same call.
    if (stop->kind != STOP_STEP && arch_read_registers(stop->tid, false, &registers) &&
        registers.pc == stop->tracee->passing)
        seeker->call_count--;
    breakpoints_end_passing(&process_of(seeker, stop->pid)->breakpoints, stop->tracee);
}

bool seeker_take(struct seeker *seeker, const struct stop *stop)
{
    follow_life(seeker, stop);
    snapshot_follow_life(seeker->snapshot, stop);
    struct tracee *tracee = stop->tracee;
    if (!tracee)
        return false;
    struct breakpoints *set = &process_of(seeker, stop->pid)->breakpoints;
    uint64_t address;
    bool is_hit = breakpoints_were_hit(set, stop, &address);
    if (tracee->passing && stop->kind != STOP_PLAIN)
        end_passing(seeker, stop);
    if (stop->kind == STOP_EXEC)
        take_exec(seeker, stop);
    if (stop->kind == STOP_SYSTEM_CALL_EXIT) {
        size_t count =
            snapshot_follow_system_call(seeker->snapshot, stop->pid, &tracee->system_call);
        live_read_files(seeker->snapshot->live);
        update_sites(seeker, stop, count);
    }
    if (is_hit && breakpoints_at(set, address)) {
        if (seeker->call_count++ == seeker->options.skip) {
            breakpoints_lift(set, stop->tid);
            return true;
        }
        breakpoints_begin_passing(set, tracee, address);
    }
    breakpoints_arm(set, tracee);
    tracer_resume(seeker->tracer, stop, tracee->passing ? PACE_STEP : PACE_SYSTEM_CALLS,
                  is_hit ? 0 : stop_signal(stop));
    return false;
}

void seeker_clean_up(struct seeker *seeker, const struct stop *stop)
{
    follow_life(seeker, stop);
    if (!stop->tracee)
        return;
    const struct breakpoints *set = &process_of(seeker, stop->pid)->breakpoints;
    uint64_t address;
    bool is_hit = breakpoints_were_hit(set, stop, &address);
    breakpoints_lift(set, stop->tid);
    tracer_resume(seeker->tracer, stop, PACE_FREE, is_hit ? 0 : stop_signal(stop));
}

struct namesakes {
    struct buffer text; // each follows ", "
    unsigned count;
};

static void add_namesake(void *context, const char *name)
{
    enum { MAX_NAMESAKES = 4 };
    struct namesakes *namesakes = context;
    CLEANUP(buffer_free) struct buffer item = {0};
    buffer_format(&item, ", '%s'", name);
    if (!strstr(buffer_text(&namesakes->text), buffer_text(&item)) &&
        namesakes->count++ < MAX_NAMESAKES)
        buffer_append(&namesakes->text, buffer_text(&item));
}

static void explain_unknown_name(const struct seeker *seeker, struct error *err)
{
    const char *name = seeker->options.function;
    struct space *space = seeker->snapshot->space;
    struct namesakes namesakes = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    for (uint32_t code = 0; code < space_code_count(space); code++) {
        struct code_details details;
        arena_reset(&arena);
        if (space_describe(space, code, CODE_NAME, &arena, &details) && details.function.name &&
            *details.function.name && is_called(name, details.function.name))
            add_namesake(&namesakes, details.function.name);
    }
    vec_each (searched, &seeker->modules)
        module_visit_namesakes(searched->module, name, add_namesake, &namesakes);
    error_set(err, ERR_ABSENT, "no function named %s was found in the command; %s%s", name,
              namesakes.count ? "it has" : "give the name as `jitsight report` shows it",
              buffer_text(&namesakes.text) + (namesakes.count != 0));
    buffer_free(&namesakes.text);
}

void seeker_explain(const struct seeker *seeker, struct error *err)
{
    const char *name = seeker->options.function;
    CLEANUP(buffer_free) struct buffer tiers = {0};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        if (seeker->tiers_seen >> tier & 1)
            buffer_format(&tiers, "%s%s", tiers.count ? ", " : "", tier_name(tier));
    if (seeker->call_count)
        error_set(err, ERR_ABSENT, "the calls of %s ended after %" PRIu64 "; lower --skip", name,
                  seeker->call_count);
    else if (seeker->has_seen_resolver)
        error_set(err, ERR_ABSENT,
                  "%s stands for one of several functions, chosen for the processor; trace the "
                  "one that `jitsight report` names, or a caller",
                  name);
    else if (seeker->has_site)
        error_set(err, ERR_ABSENT, "%s was never called; if it was inlined, trace a caller", name);
    else if (tiers.count && seeker->options.has_tier)
        error_set(err, ERR_ABSENT, "%s had no code of the tier %s to stop at, only: %s", name,
                  tier_name(seeker->options.tier), buffer_text(&tiers));
    else
        explain_unknown_name(seeker, err);
}
