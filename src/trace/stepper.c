#include "trace/stepper.h"

#include "binary/module_functions.h"
#include "os/proc.h"
#include "trace/call_tree.h"
#include "trace/remote.h"

#include <inttypes.h>
#include <sys/syscall.h>

enum { MAX_SAMPLED_FRAMES = 1000, STEPS_PER_ROUND = 4096 };

// What a place was worked out from.
struct place_origin {
    const struct mapping *mapping;
    uint32_t code;
};

struct stepper {
    struct stepper_options options;
    struct snapshot *snapshot;
    struct call_trace *trace;
    struct call_tree tree;
    struct disassembler *disassembler;
    pid_t pid, tid;
    uint64_t step_count;

    struct id_map place_of_address;
    VEC(struct place_origin) origins; // parallel to the trace's places
    u64_vec chain;

    // The instruction that is to run next.
    struct registers registers;
    uint32_t place;
    struct instruction instruction;
    struct step_plan plan;
    bool is_planned;
    bool is_restarting;  // it is a system call that was broken off
    int entering_signal; // whose handler comes first; or 0

    uint64_t errno_address; // or 0
    int errno_value;
};

static bool find_errno_in(struct stepper *stepper, const struct mapping *mapping, uint64_t *ret)
{
    AUTO_VEC found_function_vec found = {0};
    module_find_functions(mapping->module, "__errno_location", &found);
    uint64_t distance = found.count ? found.items[0].offset - mapping->file_offset : UINT64_MAX;
    if (distance >= mapping->size)
        return false;
    struct code_window code = remote_code(stepper->tid, mapping->start + distance);
    return arch_errno_offset(stepper->tid, &code, ret);
}

static void find_errno(struct stepper *stepper)
{
    struct registers registers;
    if (!arch_read_registers(stepper->tid, true, &registers))
        return;
    snapshot_read_mappings(stepper->snapshot, stepper->pid, monotonic_now_ns());
    vec_each (change, &stepper->snapshot->mappings) {
        if (change->pid != (uint32_t)stepper->pid)
            continue;
        const struct mapping *mapping =
            snapshot_owner(stepper->snapshot, stepper->pid, change->mapping.start).mapping;
        uint64_t offset;
        if (mapping && mapping->module && find_errno_in(stepper, mapping, &offset) &&
            remote_read_all(stepper->tid, registers.thread_pointer + offset, &stepper->errno_value,
                            sizeof stepper->errno_value)) {
            stepper->errno_address = registers.thread_pointer + offset;
            return;
        }
    }
}

static void watch_errno(struct stepper *stepper)
{
    int value;
    if (!stepper->errno_address ||
        !remote_read_all(stepper->tid, stepper->errno_address, &value, sizeof value) ||
        value == stepper->errno_value)
        return;
    call_tree_note(&stepper->tree, (struct trace_entry){.kind = ENTRY_ERRNO,
                                                        .place = stepper->place,
                                                        .number = value,
                                                        .previous_errno = stepper->errno_value});
    stepper->errno_value = value;
}

// Other threads run unwatched, and may have mapped or generated the code just now.
static uint32_t place_of(struct stepper *stepper, uint64_t address, bool has_jumped)
{
    struct snapshot *snapshot = stepper->snapshot;
    struct owner owner = snapshot_owner(snapshot, stepper->pid, address);
    if (has_jumped && !(owner.mapping && owner.mapping->module)) {
        if (!owner.mapping)
            snapshot_read_mappings(snapshot, stepper->pid, monotonic_now_ns());
        live_read_files(snapshot->live);
        owner = snapshot_owner(snapshot, stepper->pid, address);
    }
    uint32_t *place = id_map_slot(&stepper->place_of_address, address);
    if (*place == NO_ID || stepper->origins.items[*place].mapping != owner.mapping ||
        stepper->origins.items[*place].code != owner.code) {
        *place = call_trace_add_place(stepper->trace,
                                      snapshot_place(snapshot, stepper->pid, address, true));
        vec_push(&stepper->origins, (struct place_origin){owner.mapping, owner.code});
    }
    return *place;
}

struct stepper *stepper_create(struct snapshot *snapshot, const struct stop *stop,
                               const struct stepper_options *options, struct call_trace *trace,
                               struct error *err)
{
    struct disassembler *disassembler = disassembler_create(
        (struct disassembler_options){.architecture = architecture_of_host()}, err);
    if (!disassembler)
        return NULL;
    struct stepper *stepper = xmalloc(sizeof *stepper);
    *stepper = (struct stepper){.options = *options,
                                .snapshot = snapshot,
                                .trace = trace,
                                .tree = {trace, options->library, trace_arch.has_link_register},
                                .disassembler = disassembler,
                                .pid = stop->pid,
                                .tid = stop->tid};
    find_errno(stepper);
    trace->pid = (uint32_t)stop->pid;
    trace->tid = (uint32_t)stop->tid;
    trace->knows_errno = stepper->errno_address != 0;
    arch_read_registers(stop->tid, false, &stepper->registers);
    uint64_t base = stepper->registers.sp, return_address = stepper->registers.link;
    if (!trace_arch.has_link_register) {
        remote_read(stop->tid, base, &return_address, sizeof return_address);
        base += sizeof return_address;
    }
    stepper->place = place_of(stepper, stepper->registers.pc, true);
    call_tree_enter(&stepper->tree, stepper->place, base, return_address);
    return stepper;
}

void stepper_destroy(struct stepper *stepper)
{
    if (!stepper)
        return;
    disassembler_destroy(stepper->disassembler);
    id_map_free(&stepper->place_of_address);
    vec_free(&stepper->origins);
    vec_free(&stepper->chain);
    vec_free(&stepper->tree.frames);
    free(stepper);
}

// A function that jumped to another stays in the chain, so that reports agree with the tree.
static struct words make_chain(struct stepper *stepper, uint64_t address)
{
    u64_vec *chain = &stepper->chain;
    chain->count = 0;
    vec_push(chain, CHAIN_USER);
    vec_push(chain, address);
    size_t left = stepper->tree.frames.count;
    for (; left && chain->count < MAX_SAMPLED_FRAMES; left--) {
        const struct open_frame *frame = &stepper->tree.frames.items[left - 1];
        if (frame->jumped_from)
            vec_push(chain, frame->jumped_from + 1);
        if (frame->handler_sp)
            vec_push(chain, CHAIN_USER);
        if (left > 1)
            vec_push(chain, frame->return_address);
    }
    for (int i = 0; i < (left ? WALK_TOO_DEEP : WALK_COMPLETE); i++)
        vec_push(chain, CHAIN_WALK_END);
    return words_over(chain->items, chain->count);
}

static void count_instruction(struct stepper *stepper, uint64_t address)
{
    call_tree_count(&stepper->tree);
    if (!stepper->options.writes_samples)
        return;
    struct sample_event sample = {.time_ns = monotonic_now_ns(),
                                  .period = 1,
                                  .count = 1,
                                  .pid = (uint32_t)stepper->pid,
                                  .tid = (uint32_t)stepper->tid,
                                  .ip = address,
                                  .chain = make_chain(stepper, address)};
    live_take_sample(stepper->snapshot->live, (struct raw_sample){.sample = sample});
    struct error told_at_the_finish;
    if (stepper->step_count % STEPS_PER_ROUND == 0)
        live_end_round(stepper->snapshot->live, sample.time_ns, &told_at_the_finish);
}

static void set_exits(struct stepper *stepper, struct tracee *tracee)
{
    struct step_plan *plan = &stepper->plan;
    uint64_t addresses[MAX_RUN_EXITS];
    for (size_t i = 0; i < plan->exit_count; i++)
        addresses[i] = plan->exits[i].address;
    bool can_run = plan->method == STEP_RUN && stepper->options.has_hardware_breakpoints;
    if (can_run || tracee->has_breakpoints)
        can_run &= arch_set_breakpoints(stepper->tid, addresses, can_run ? plan->exit_count : 0);
    tracee->has_breakpoints = can_run;
    if (plan->method == STEP_RUN && !can_run)
        plan->method = STEP_SINGLE;
}

static void plan_step(struct stepper *stepper, struct tracee *tracee)
{
    struct code_window code = remote_code(stepper->tid, stepper->registers.pc);
    if (disassemble(stepper->disassembler, code.bytes, code.size, code.address,
                    &stepper->instruction)) {
        stepper->plan = arch_plan_step(&code, &stepper->instruction);
    } else {
        stepper->instruction = (struct instruction){.size = 1};
        stepper->plan = (struct step_plan){.method = STEP_SINGLE};
    }
    set_exits(stepper, tracee);
    stepper->is_planned = true;
}

// Makes the thread's new position the current one.
static struct move arrive(struct stepper *stepper, const struct registers *now)
{
    uint64_t from = stepper->registers.pc, following = from + stepper->instruction.size;
    struct move move = {.flow = stepper->instruction.flow,
                        .is_direct = stepper->instruction.has_target,
                        .from = from,
                        .following = following,
                        .sp_before = stepper->registers.sp,
                        .sp = now->sp,
                        .place = place_of(stepper, now->pc, now->pc != following)};
    stepper->registers = *now;
    stepper->place = move.place;
    stepper->is_planned = stepper->is_restarting = false;
    return move;
}

static void take_step(struct stepper *stepper, const struct registers *now)
{
    uint64_t first = stepper->registers.pc, last = first;
    stepper->step_count++;
    if (now->pc == first && stepper->instruction.flow == FLOW_NEXT)
        return; // one round of a `rep`
    for (size_t i = 0; stepper->plan.method == STEP_RUN && i < stepper->plan.exit_count; i++)
        if (stepper->plan.exits[i].address == now->pc)
            last = stepper->plan.exits[i].last;
    for (uint64_t address = first; address <= last; address += stepper->instruction.size)
        count_instruction(stepper, address);
    if (stepper->plan.exposes_stepping)
        arch_hide_stepping(stepper->tid, now);
    watch_errno(stepper);
    struct move move = arrive(stepper, now);
    call_tree_move(&stepper->tree, &move);
}

static void enter_handler(struct stepper *stepper, const struct registers *now)
{
    if (stepper->is_restarting)
        count_instruction(stepper, stepper->registers.pc);
    struct move move = arrive(stepper, now);
    call_tree_enter_handler(&stepper->tree, stepper->entering_signal, &move);
    stepper->entering_signal = 0;
}

static const char *system_call_name(struct stepper *stepper, uint64_t number)
{
    static const struct {
        uint64_t number;
        const char *name;
    } names[] = {
#include "system_calls.inc"
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].number == number)
            return names[i].name;
    return pool_format(&stepper->trace->strings, "%" PRIu64, number);
}

static void end_system_call(struct stepper *stepper, const struct stop *stop,
                            const struct registers *now)
{
    enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };
    const struct system_call *call = &stop->tracee->system_call;
    if (call->number == SYS_rt_sigreturn) {
        count_instruction(stepper, stepper->registers.pc);
        struct move move = arrive(stepper, now);
        call_tree_leave_handler(&stepper->tree, &move);
        return;
    }
    int error = stop->result.is_error ? (int)-stop->result.value : 0;
    stepper->is_restarting = error >= FIRST_RESTART_CODE && error <= LAST_RESTART_CODE;
    if (stepper->is_restarting)
        return;
    if (error)
        call_tree_note(&stepper->tree, (struct trace_entry){
                                           .kind = ENTRY_FAILED_SYSTEM_CALL,
                                           .place = stepper->place,
                                           .number = error,
                                           .system_call = system_call_name(stepper, call->number)});
    snapshot_follow_system_call(stepper->snapshot, stepper->pid, call);
    take_step(stepper, now);
}

static void take_stop(struct stepper *stepper, const struct stop *stop)
{
    struct proc_status status;
    struct registers now;
    if (stop->kind == STOP_SIGNAL) {
        if (proc_read_status((uint32_t)stop->tid, &status) &&
            has_signal(status.caught_signals, stop->signal.si_signo))
            stepper->entering_signal = stop->signal.si_signo;
    } else if (stop->kind == STOP_PLAIN || stop->kind == STOP_SYSTEM_CALL_ENTRY ||
               !arch_read_registers(stop->tid, false, &now)) {
        return;
    } else if (stop->kind == STOP_SYSTEM_CALL_EXIT) {
        end_system_call(stepper, stop, &now);
    } else if (stepper->entering_signal) {
        enter_handler(stepper, &now);
    } else {
        take_step(stepper, &now);
    }
}

bool stepper_take(struct stepper *stepper, const struct stop *stop, enum pace *ret)
{
    if (stop->kind == STOP_EXEC || stop->kind == STOP_DEATH) {
        stepper->trace->end = stop->kind == STOP_EXEC ? END_EXEC : END_EXIT;
        return false;
    }
    if (stepper->is_planned)
        take_stop(stepper, stop);
    if (!stepper->tree.frames.count)
        return false;
    if (stepper->step_count >= stepper->options.max_steps) {
        stepper->trace->end = END_MAX_STEPS;
        return false;
    }
    bool must_pause = !stepper->is_planned && stepper->plan.disturbs_stepping;
    if (!stepper->is_planned)
        plan_step(stepper, stop->tracee);
    if (must_pause && ptrace_with(PTRACE_INTERRUPT, stepper->tid, 0, 0)) {
        *ret = PACE_FREE; // it stops again before it has run anything
        return true;
    }
    bool steps = stepper->entering_signal || stepper->plan.method == STEP_SINGLE;
    *ret = steps ? PACE_STEP : PACE_SYSTEM_CALLS;
    return true;
}
