#include "trace/breakpoints.h"

#include "trace/remote.h"

#define OUT_OF_DATE UINT64_MAX

bool hardware_breakpoints_work(pid_t tid)
{
    static const uint64_t addresses[HARDWARE_BREAKPOINTS] = {0x1000, 0x2000, 0x3000, 0x4000};
    bool works = arch_set_breakpoints(tid, addresses, HARDWARE_BREAKPOINTS);
    arch_set_breakpoints(tid, NULL, 0);
    return works;
}

static bool is_trap(const uint8_t *bytes)
{
    return memcmp(bytes, trace_arch.trap, trace_arch.trap_bytes) == 0;
}

static bool holds_trap(pid_t tid, uint64_t address)
{
    return is_trap(remote_code(tid, address).bytes);
}

static bool plant(pid_t tid, const struct site *site)
{
    return remote_patch(tid, site->address, trace_arch.trap, trace_arch.trap_bytes);
}

static void lift(pid_t tid, const struct site *site)
{
    if (!site->is_hardware && holds_trap(tid, site->address))
        remote_patch(tid, site->address, site->original, trace_arch.trap_bytes);
}

static size_t list_hardware(const struct breakpoints *set, uint64_t except, uint64_t *ret)
{
    size_t count = 0;
    vec_each (site, &set->sites)
        if (site->is_hardware && site->address != except)
            ret[count++] = site->address;
    return count;
}

const struct site *breakpoints_at(const struct breakpoints *set, uint64_t address)
{
    return vec_find(site, &set->sites, site->address == address);
}

bool breakpoints_add(struct breakpoints *set, pid_t tid, struct site site, const uint8_t *recorded)
{
    uint64_t taken[HARDWARE_BREAKPOINTS];
    if (breakpoints_at(set, site.address))
        return true;
    memcpy(site.original, remote_code(tid, site.address).bytes, sizeof site.original);
    // The runtime has moved the code, and our trap with it.
    if (is_trap(site.original) && recorded) {
        memcpy(site.original, recorded, trace_arch.trap_bytes);
        site.is_hardware = false;
    }
    site.is_hardware &= list_hardware(set, 0, taken) < HARDWARE_BREAKPOINTS;
    if (site.is_hardware)
        set->version++;
    else if (!is_trap(site.original) && plant(tid, &site))
        vec_push(&set->traps, site.address);
    else
        return false;
    vec_push(&set->sites, site);
    return true;
}

void breakpoints_drop(struct breakpoints *set, pid_t tid, size_t index)
{
    struct site *site = &set->sites.items[index];
    // Other code may be there now, with a byte that only looks like our trap.
    size_t rest = trace_arch.trap_bytes;
    if (memcmp(remote_code(tid, site->address).bytes + rest, site->original + rest,
               sizeof site->original - rest) == 0)
        lift(tid, site);
    set->version += site->is_hardware;
    *site = set->sites.items[--set->sites.count];
}

void breakpoints_lift(const struct breakpoints *set, pid_t tid)
{
    vec_each (site, &set->sites)
        lift(tid, site);
}

void breakpoints_inherit(struct breakpoints *set, const struct breakpoints *parent)
{
    vec_append(&set->sites, parent->sites.items, parent->sites.count);
    vec_append(&set->traps, parent->traps.items, parent->traps.count);
    set->version = parent->version;
}

void breakpoints_clear(struct breakpoints *set)
{
    vec_free(&set->sites);
    vec_free(&set->traps);
    set->version = 0;
}

bool breakpoints_were_hit(const struct breakpoints *set, const struct stop *stop, uint64_t *ret)
{
    struct registers registers;
    if (stop_signal(stop) != SIGTRAP || stop->signal.si_code <= 0 ||
        !arch_read_registers(stop->tid, false, &registers))
        return false;
    *ret = registers.pc;
    if (stop->signal.si_code == TRAP_HWBKPT)
        return true;
    *ret -= trace_arch.trap_skid;
    vec_each (trap, &set->traps) {
        if (*trap == *ret && (breakpoints_at(set, *ret) || !holds_trap(stop->tid, *ret))) {
            arch_set_pc(stop->tid, *ret);
            return true;
        }
    }
    return false;
}

void breakpoints_begin_passing(const struct breakpoints *set, struct tracee *tracee,
                               uint64_t address)
{
    const struct site *site = breakpoints_at(set, address);
    if (!site || (site->is_hardware && trace_arch.passes_hardware_breakpoint))
        return;
    tracee->passing = address;
    lift(tracee->tid, site);
    if (site->is_hardware)
        tracee->breakpoint_version = OUT_OF_DATE;
}

void breakpoints_end_passing(const struct breakpoints *set, struct tracee *tracee)
{
    const struct site *site = breakpoints_at(set, tracee->passing);
    tracee->passing = 0;
    if (site && site->is_hardware)
        tracee->breakpoint_version = OUT_OF_DATE;
    else if (site)
        plant(tracee->tid, site);
}

void breakpoints_arm(const struct breakpoints *set, struct tracee *tracee)
{
    if (tracee->breakpoint_version == set->version)
        return;
    uint64_t addresses[HARDWARE_BREAKPOINTS];
    size_t count = list_hardware(set, tracee->passing, addresses);
    arch_set_breakpoints(tracee->tid, addresses, count);
    tracee->has_breakpoints = count != 0;
    tracee->breakpoint_version = set->version;
}
