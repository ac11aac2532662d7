#include "format/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { CHUNK_BYTES = 128 << 10, MEMORY_BYTES = 8 << 20 };

// Leaves room for context words, so that a recording can hold every chain.
enum { MAX_FRAMES = CHAIN_MAX_WORDS - 100 };

struct spool *spool_create(struct source *source)
{
    struct spool *spool = source->reader = xcalloc(1, sizeof *spool);
    spool->fd = -1;
    return spool;
}

void spool_close(struct source *source)
{
    struct spool *spool = source->reader;
    close_descriptor(&spool->fd);
    vec_free(&spool->threads);
    vec_free(&spool->calls);
    vec_free(&spool->types);
    buffer_free(&spool->bytes);
    vec_free(&spool->chunk_ends);
    free(spool);
}

static void spill(struct spool *spool)
{
    if (spool->fd < 0 && !spool->failed_errno) {
        AUTO_FREE char *path = xasprintf("%s/jitsight-XXXXXX", temporary_directory());
        spool->fd = mkostemp(path, O_CLOEXEC);
        if (spool->fd >= 0)
            unlink(path);
    }
    if (!spool->failed_errno &&
        (spool->fd < 0 || !write_all(spool->fd, spool->bytes.items, spool->bytes.count)))
        spool->failed_errno = errno;
    spool->file_bytes += spool->bytes.count;
    spool->bytes.count = 0;
}

static uint64_t chunk_start(const struct spool *spool, size_t chunk)
{
    return chunk ? spool->chunk_ends.items[chunk - 1] : 0;
}

static void end_chunk(struct spool *spool, size_t min_bytes)
{
    uint64_t end = spool->file_bytes + spool->bytes.count;
    if (end - chunk_start(spool, spool->chunk_ends.count) < min_bytes)
        return;
    vec_push(&spool->chunk_ends, end);
    spool->last_time_ns = 0;
    if (spool->bytes.count >= MEMORY_BYTES)
        spill(spool);
}

// sample = time_step period count type object_type thread is_blocked:u8 end:u8 call frame_count
// frame* branch_words u64*
void spool_add(struct spool *spool, const struct spooled_sample *sample)
{
    struct buffer *out = &spool->bytes;
    buffer_varint(out, sample->time_ns - spool->last_time_ns);
    spool->last_time_ns = sample->time_ns;
    buffer_varint(out, sample->period);
    buffer_varint(out, sample->count);
    buffer_varint(out, sample->type);
    buffer_varint(out, sample->object_type);
    buffer_varint(out, sample->thread);
    buffer_u8(out, sample->is_blocked);
    buffer_u8(out, sample->end);
    buffer_varint(out, sample->call);
    buffer_varint(out, sample->frames.count);
    vec_each (frame, &sample->frames)
        buffer_varint(out, *frame);
    buffer_varint(out, sample->branches.count);
    buffer_bytes(out, sample->branches.items, sample->branches.count * 8);
    end_chunk(spool, CHUNK_BYTES);
}

bool spool_finish(struct source *source, struct error *err)
{
    struct spool *spool = source->reader;
    end_chunk(spool, 1);
    source->chunk_count = spool->chunk_ends.count;
    errno = spool->failed_errno;
    return !spool->failed_errno ||
           fail_os(err, "%s: cannot keep its samples in %s (TMPDIR names another folder)",
                   source->name, temporary_directory());
}

// False if the chain is full.
static bool push_frame(const struct event_log *log, uint32_t frame, uint64_t *context,
                       u64_vec *chain)
{
    if (chain->count >= MAX_FRAMES)
        return false;
    uint64_t own = log->named_frames.items[frame].kind == FRAME_KERNEL ? CHAIN_KERNEL : CHAIN_USER;
    if (own != *context)
        vec_push(chain, *context = own);
    vec_push(chain, word_of_named_frame(frame));
    return true;
}

static void read_chain(const struct source *source, struct cursor *c, u64_vec *chain)
{
    const struct spool *spool = source->reader;
    enum walk_end end = cursor_u8(c);
    uint64_t call = cursor_varint(c), count = cursor_varint(c), context = 0;
    bool fits = true;
    for (uint64_t i = 0; i < count; i++)
        fits = push_frame(&source->log, (uint32_t)cursor_varint(c), &context, chain);
    for (; call && fits; call = spool->calls.items[call - 1].caller)
        fits = push_frame(&source->log, spool->calls.items[call - 1].frame, &context, chain);
    for (unsigned i = fits ? end : WALK_TOO_DEEP; i; i--)
        vec_push(chain, CHAIN_WALK_END);
}

static void read_chunk(const struct source *source, struct cursor c, struct sample_sink sink)
{
    const struct spool *spool = source->reader;
    AUTO_VEC u64_vec chain = {0};
    for (uint64_t time_ns = 0; cursor_left(&c);) {
        struct sample_event sample = {.time_ns = time_ns += cursor_varint(&c)};
        sample.period = cursor_varint(&c);
        sample.count = (uint32_t)cursor_varint(&c);
        sample.type = (uint32_t)cursor_varint(&c);
        if (spool->types.count)
            sample.type = spool->types.items[sample.type];
        uint64_t object_type = cursor_varint(&c);
        if (object_type)
            sample.object_type = source->log.object_types.items[object_type - 1].id;
        const struct spooled_thread *thread = &spool->threads.items[cursor_varint(&c)];
        sample.pid = thread->pid;
        sample.tid = thread->tid;
        chain.count = 0;
        if (cursor_u8(&c))
            vec_push(&chain, CHAIN_BLOCKED);
        size_t first = chain.count;
        read_chain(source, &c, &chain);
        sample.chain = words_over(chain.items, chain.count);
        if (chain.count > first + 1) {
            sample.mode = chain.items[first] == CHAIN_KERNEL ? MODE_KERNEL : MODE_USER;
            sample.ip = chain.items[first + 1];
        }
        sample.branches.count = (uint32_t)cursor_varint(&c);
        sample.branches.bytes = cursor_take_array(&c, sample.branches.count, 8);
        sink.take(sink.context, &sample);
    }
}

void spool_read_samples(const struct source *source, size_t first, size_t end,
                        struct sample_sink sink)
{
    const struct spool *spool = source->reader;
    for (size_t chunk = first; chunk < end; chunk++) {
        uint64_t start = chunk_start(spool, chunk), size = spool->chunk_ends.items[chunk] - start;
        AUTO_FREE uint8_t *copy = start < spool->file_bytes ? xmalloc(size) : NULL;
        if (copy && read_at(spool->fd, copy, size, start) != size) {
            warn_of_damage(source, "%s: samples were lost from its temporary file", source->name);
            continue;
        }
        const uint8_t *bytes = copy ? copy : spool->bytes.items + (start - spool->file_bytes);
        read_chunk(source, cursor_over(bytes, size, false), sink);
    }
}
