// Usage: make_trace plain|compressed MEGABYTES > FILE
// Writes a Windows trace with that many megabytes of events. As in a trace with context switches,
// most stacks belong to other events than samples. Half of all stacks come as keys.
#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"

#include <stdio.h>

enum { BUFFER_BYTES = 1 << 16, HEADER_BYTES = 72, EVENTS_BYTES = BUFFER_BYTES - 2048 };
enum { PID = 100, THREADS = 8, STACKS = 2000, FRAMES = 24, STACKS_PER_SAMPLE = 4 };
enum { WINDOW_BYTES = 8192, MAX_MATCH_BYTES = 9, HASH_SLOTS = 1 << 14 };

struct trace {
    bool is_compressed;
    uint64_t ticks, event_bytes;
    struct buffer events, packed, payload;
};

// XPRESS, with the matches whose length fits in three bits.
static void compress(const struct buffer *in, struct buffer *out)
{
    uint32_t last[HASH_SLOTS] = {0};
    for (size_t at = 0; at < in->count;) {
        size_t flags_at = out->count;
        uint32_t flags = 0;
        buffer_u32(out, 0);
        for (uint32_t bit = 1u << 31; bit && at < in->count; bit >>= 1) {
            size_t most = MIN(in->count - at, MAX_MATCH_BYTES), length = 0;
            uint32_t *slot = &last[hash_bytes(in->items + at, MIN(most, 4), 0) % HASH_SLOTS];
            size_t distance = at - *slot;
            while (distance && distance <= WINDOW_BYTES && length < most &&
                   in->items[*slot + length] == in->items[at + length])
                length++;
            *slot = (uint32_t)at;
            if (length < 3) {
                buffer_u8(out, in->items[at++]);
                continue;
            }
            buffer_u16(out, (uint16_t)((distance - 1) << 3 | (length - 3)));
            flags |= bit;
            at += length;
        }
        memcpy(out->items + flags_at, &flags, sizeof flags);
    }
}

static void flush(struct trace *trace, bool is_compressed)
{
    struct buffer *out = &trace->packed;
    out->count = 0;
    if (is_compressed) {
        compress(&trace->events, out);
    } else {
        buffer_bytes(out, trace->events.items, trace->events.count);
        buffer_zeros(out, BUFFER_BYTES - HEADER_BYTES - out->count);
    }
    uint32_t header[HEADER_BYTES / 4] = {[0] = (uint32_t)(HEADER_BYTES + out->count),
                                         [12] = (uint32_t)(HEADER_BYTES + trace->events.count),
                                         [13] = is_compressed ? 0x40 : 0};
    fwrite(header, sizeof header, 1, stdout);
    fwrite(out->items, out->count, 1, stdout);
    trace->event_bytes += trace->events.count;
    trace->events.count = 0;
}

// Takes the payload that was built. Only the trace's first event has the long header.
static void put_event(struct trace *trace, uint8_t group, uint8_t type)
{
    struct buffer *out = &trace->events;
    buffer_u32(out, group ? 0xc0110002 : 0xc0020002);
    buffer_u16(out, (uint16_t)((group ? 16 : 32) + trace->payload.count));
    buffer_u8(out, type);
    buffer_u8(out, group);
    buffer_zeros(out, group ? 0 : 8);
    buffer_u64(out, trace->ticks++);
    buffer_zeros(out, group ? 0 : 8);
    buffer_bytes(out, trace->payload.items, trace->payload.count);
    buffer_zeros(out, -out->count % 8);
    trace->payload.count = 0;
    if (!group || out->count > EVENTS_BYTES)
        flush(trace, group && trace->is_compressed);
}

static uint64_t frame_of(uint64_t stack, unsigned depth)
{
    return 0x7ff600000000 + hash_pair(stack >> depth / 2, depth) % (1 << 20);
}

static void put_frames(struct trace *trace, uint64_t stack)
{
    for (unsigned depth = 0; depth < FRAMES; depth++)
        buffer_u64(&trace->payload, frame_of(stack, depth));
}

static void put_stack(struct trace *trace, uint64_t number)
{
    uint64_t stack = hash_word(number) % STACKS, ticks = trace->ticks += 1000;
    uint32_t tid = (uint32_t)(PID + 4 + number / STACKS_PER_SAMPLE % THREADS * 4);
    if (number % STACKS_PER_SAMPLE == 0) {
        buffer_u64(&trace->payload, frame_of(stack, 0));
        buffer_u32(&trace->payload, tid);
        buffer_u32(&trace->payload, 1);
        put_event(trace, 15, 46);
    }
    buffer_u64(&trace->payload, ticks);
    buffer_u32(&trace->payload, PID);
    buffer_u32(&trace->payload, tid);
    if (stack % 2)
        buffer_u64(&trace->payload, stack);
    else
        put_frames(trace, stack);
    put_event(trace, 24, stack % 2 ? 38 : 32);
}

int main(int argc, char **argv)
{
    uint64_t megabytes;
    if (argc != 3 || !parse_decimal(argv[2], &megabytes))
        return 2;
    struct trace trace = {.is_compressed = text_equal(argv[1], "compressed")};
    buffer_zeros(&trace.payload, 256);
    buffer_u64(&trace.payload, 10000000); // ticks a second
    buffer_u64(&trace.payload, 0);
    buffer_u64(&trace.payload, 1); // QueryPerformanceCounter
    put_event(&trace, 0, 0);
    for (uint64_t number = 0; trace.event_bytes < megabytes * 1000000; number++)
        put_stack(&trace, number);
    for (uint64_t stack = 1; stack < STACKS; stack += 2) {
        buffer_u64(&trace.payload, stack);
        put_frames(&trace, stack);
        put_event(&trace, 24, 36);
    }
    flush(&trace, trace.is_compressed);
    buffer_free(&trace.events);
    buffer_free(&trace.packed);
    buffer_free(&trace.payload);
    return fflush(stdout) != 0 || ferror(stdout);
}
