// libuv counts its loop's iterations, and for Node it also times the waits. See uv_loop_t in uv.h
// and uv/unix.h, whose layout is fixed for libuv 1, and uv__loop_internal_fields_t in uv-common.h.
#include "runtime/v8/libuv/event_loop.h"

#include "event/clock.h"

enum { LOOP_ACTIVE_HANDLES = 8, LOOP_HANDLES = 16, LOOP_INTERNALS = 40, LOOP_BYTES = 560 };
// In x86-64's; a mutex before these is 8 bytes longer on AArch64.
enum {
    LOOP_ASYNC_OWNER = 184,
    LOOP_ASYNC_TYPE = 192,
    LOOP_CHECKS = 400,
    LOOP_TIME_MS = 544,
    ASYNC_TYPE = 1
};
enum {
    INTERNAL_FLAGS = 0,
    ITERATIONS = 8,
    WAIT_START = 136,
    WAITED_NS = 144,
    INTERNAL_BYTES = 152
};
enum {
    HANDLE_TYPE = 16,
    HANDLE_LINK = 32,
    HANDLE_FLAGS = 88,
    ACTIVE_AND_HELD = 4 | 8,
    MAX_HANDLES = 256
};
enum { TIMES_WAITS = 1, MAX_SEARCHED_BYTES = 64 << 10 };

// Loading modules waits for files and for a loader's thread, but not for this long.
#define SERVING_WAIT_NS (5 * NS_PER_SECOND)
// Nor before our first look, if we saw the program start.
#define EARLIER_WAIT_NS (200 * NS_PER_MS)
#define SEARCH_PAUSE_NS (5 * NS_PER_MS)

struct node_loop {
    struct loop_reader reader;
    struct remote_memory *memory;
    uint64_t search_start, search_end; // where the loop may be
    uint64_t address, shift;
    uint64_t first_with_clients; // the iteration, or 0
    unsigned searches;
    bool was_read, was_serving; // the second, at the first look
};

// A shared libuv may be stripped, but it has little data, and a loop's own handle points to it.
static uint64_t find_loop(const struct node_loop *loop)
{
    for (uint64_t at = loop->search_start; at + LOOP_BYTES <= loop->search_end; at += sizeof at)
        if (remote_u64(loop->memory, at + loop->shift + LOOP_ASYNC_OWNER) == at &&
            remote_u32(loop->memory, at + loop->shift + LOOP_ASYNC_TYPE) == ASYNC_TYPE)
            return at;
    return 0;
}

// Whether it waits for a socket, a timer or the like, and not only for other threads.
static bool has_clients(const struct node_loop *loop)
{
    uint64_t head = loop->address + LOOP_HANDLES, link = remote_u64(loop->memory, head);
    for (size_t i = 0; link && link != head && i < MAX_HANDLES; i++) {
        uint64_t handle = link - HANDLE_LINK;
        if (remote_u32(loop->memory, handle + HANDLE_TYPE) != ASYNC_TYPE &&
            (remote_u32(loop->memory, handle + HANDLE_FLAGS) & ACTIVE_AND_HELD) == ACTIVE_AND_HELD)
            return true;
        link = remote_u64(loop->memory, link);
    }
    return false;
}

static void read_loop(struct loop_reader *reader, uint64_t time_ns, loop_state_vec *ret)
{
    struct node_loop *loop = (struct node_loop *)reader;
    if (!loop->address && !(loop->address = find_loop(loop))) {
        reader->due_ns = time_ns + SEARCH_PAUSE_NS * ++loop->searches;
        return;
    }
    uint8_t outer[LOOP_BYTES], inner[INTERNAL_BYTES];
    if (!remote_memory_read_uncached(loop->memory, loop->address, outer, sizeof outer) ||
        !remote_memory_read_uncached(loop->memory, load_u64(outer + LOOP_INTERNALS, false), inner,
                                     sizeof inner) ||
        !(load_u32(inner + INTERNAL_FLAGS, false) & TIMES_WAITS)) {
        reader->due_ns = time_ns + SEARCH_PAUSE_NS * ++loop->searches;
        return;
    }
    uint64_t iterations = load_u64(inner + ITERATIONS, false);
    uint64_t waited_ns = load_u64(inner + WAITED_NS, false);
    bool is_waiting = load_u64(inner + WAIT_START, false);
    loop->was_serving |= !loop->was_read && waited_ns > EARLIER_WAIT_NS;
    loop->was_read = true;
    // Node has a check handle until it shuts down.
    uint64_t checks = loop->shift + LOOP_CHECKS;
    if (!iterations || load_u64(outer + checks, false) == loop->address + checks)
        return;
    // An ES module runs inside the loop. Start-up ends with the first poll for a server or a timer.
    if (!loop->first_with_clients && load_u32(outer + LOOP_ACTIVE_HANDLES, false) &&
        has_clients(loop))
        loop->first_with_clients = iterations;
    vec_push(ret, (struct loop_state){
                      .loop = loop->address,
                      .turn = is_waiting ? 0 : hash_pair(iterations, waited_ns) | 1,
                      .polled_ns = load_u64(outer + loop->shift + LOOP_TIME_MS, false) * NS_PER_MS,
                      .has_served = loop->was_serving || waited_ns > SERVING_WAIT_NS ||
                                    (loop->first_with_clients &&
                                     (is_waiting || iterations > loop->first_with_clients))});
}

static void destroy(struct loop_reader *reader)
{
    free(reader);
}

struct loop_reader *node_open_loop_reader(const struct heap_target *target)
{
    // It came with the count of iterations, in libuv 1.45.
    if ((target->architecture != ARCH_X86_64 && target->architecture != ARCH_AARCH64) ||
        !target->find_symbol(target, "uv_metrics_info").address)
        return NULL;
    uint64_t start = target->find_symbol(target, "default_loop_struct").address;
    if (!start && target->data_end - target->data_start > MAX_SEARCHED_BYTES)
        return NULL;
    struct node_loop *loop = xmalloc(sizeof *loop);
    *loop = (struct node_loop){.reader = {.read = read_loop, .destroy = destroy},
                               .memory = target->memory,
                               .search_start = start ? start : target->data_start & ~UINT64_C(7),
                               .search_end = start ? start + LOOP_BYTES : target->data_end,
                               .shift = target->architecture == ARCH_AARCH64 ? 8 : 0};
    return &loop->reader;
}
