#include "trace/crash_watch.h"

#include "base/map.h"
#include "event/clock.h"
#include "os/proc.h"
#include "trace/crash_report.h"

enum { MAX_HANDLED_FAULTS = 256, MAX_LINEAGE = 8 };

struct watched {
    struct image image;
    struct image parent; // all zeros after an exec
    bool has_marker;
};

struct crash_watch {
    struct rounds *rounds;
    struct id_map number_of_pid;
    VEC(struct watched) processes;
    VEC(struct fault) handled; // the latest at each instruction of each thread, oldest first
};

static struct watched *process_of(struct crash_watch *watch, pid_t pid)
{
    uint32_t number = id_map_number(&watch->number_of_pid, (uint64_t)pid);
    if (number == watch->processes.count)
        vec_push(&watch->processes, (struct watched){.image = {pid, monotonic_now_ns()}});
    return &watch->processes.items[number];
}

static void begin_image(struct crash_watch *watch, pid_t pid, struct image parent)
{
    *process_of(watch, pid) = (struct watched){{pid, monotonic_now_ns()}, parent};
}

// `pc` is NULL for all faults of the thread.
static void forget_faults(struct crash_watch *watch, pid_t tid, const uint64_t *pc)
{
    // The oldest makes room when the list is full.
    const struct fault *oldest =
        watch->handled.count == MAX_HANDLED_FAULTS ? watch->handled.items : NULL;
    vec_keep_if(fault, &watch->handled,
                fault != oldest && (fault->tid != tid || (pc && fault->registers.pc != *pc)));
}

static void report(struct crash_watch *watch, pid_t pid, const struct fault *fault)
{
    struct proc_stat thread = {0};
    proc_read_stat((uint32_t)pid, (uint32_t)fault->tid, &thread);
    struct image lineage[MAX_LINEAGE];
    struct crash crash = {*fault, thread.name, watch->handled.items, watch->handled.count, lineage};
    for (struct image image = process_of(watch, pid)->image;
         image.pid && crash.lineage_count < MAX_LINEAGE &&
         process_of(watch, image.pid)->image.start_ns == image.start_ns;
         image = process_of(watch, image.pid)->parent)
        lineage[crash.lineage_count++] = image;
    crash_report(&crash, watch->rounds);
    process_of(watch, pid)->has_marker = true;
}

bool tells_of_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGTRAP || signal == SIGABRT || signal == SIGSYS;
}

static void take_signal(struct crash_watch *watch, const struct stop *stop)
{
    int signal = stop->signal.si_signo;
    struct proc_status status;
    if (!tells_of_crash(signal) || !proc_read_status((uint32_t)stop->tid, &status) ||
        has_signal(status.ignored_signals, signal))
        return;
    struct fault fault = {.tid = stop->tid, .signal = stop->signal};
    arch_read_registers(stop->tid, false, &fault.registers);
    if (has_signal(status.caught_signals, signal)) {
        forget_faults(watch, stop->tid, &fault.registers.pc);
        vec_push(&watch->handled, fault);
        return;
    }
    if (!process_of(watch, stop->pid)->has_marker)
        report(watch, stop->pid, &fault);
    // The first process of a container cannot die of a fault while it is traced.
    stop->tracee->is_leaving = true;
}

void mark_death(uint32_t pid, int signal, struct rounds *rounds)
{
    const char *abbreviation = sigabbrev_np(signal);
    AUTO_FREE char *name = abbreviation ? xasprintf("killed by SIG%s", abbreviation)
                                        : xasprintf("killed by signal %d", signal);
    uint64_t now_ns = monotonic_now_ns();
    rounds_add_marker(rounds, &(struct marker_event){now_ns, now_ns, pid, MARKER_ANY_THREAD,
                                                     .is_instant = true, .name = name,
                                                     .category = "signal"});
}

static void take_death(struct crash_watch *watch, const struct stop *stop)
{
    forget_faults(watch, stop->tid, NULL);
    if (stop->tid == stop->pid && stop->fatal_signal && !process_of(watch, stop->pid)->has_marker)
        mark_death((uint32_t)stop->pid, stop->fatal_signal, watch->rounds);
}

void crash_watch_wait(struct tracer *tracer, struct rounds *rounds)
{
    struct crash_watch watch = {.rounds = rounds};
    for (struct stop stop; tracer_next(tracer, &stop);) {
        if (stop.kind == STOP_BIRTH && stop.tid == stop.pid) {
            begin_image(&watch, stop.pid, process_of(&watch, stop.parent)->image);
        } else if (stop.kind == STOP_EXEC) {
            begin_image(&watch, stop.pid, (struct image){0});
            forget_faults(&watch, stop.tid, NULL);
        } else if (stop.kind == STOP_SIGNAL) {
            take_signal(&watch, &stop);
        } else if (stop.kind == STOP_DEATH) {
            take_death(&watch, &stop);
        }
        if (stop.tracee)
            tracer_resume(tracer, &stop, PACE_FREE, stop_signal(&stop));
    }
    id_map_free(&watch.number_of_pid);
    vec_free(&watch.processes);
    vec_free(&watch.handled);
}
