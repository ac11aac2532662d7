#include "store/pack.h"

#include "profile/frame_placer.h"
#include "store/completer.h"
#include "unwind/unwinder.h"

// All code that held a sampled address within such a stretch of samples is stored.
enum { SAMPLES_PER_STORE = 4096 };

struct packer {
    const struct replay *replay;
    struct recording_writer *writer;
    struct completer *completer;
    struct unwinder *unwinder;
    struct frame_placer *placer; // NULL unless frames come named
    u64_vec chain;
    uint64_t sample_count;
};

static void write_sample(struct packer *packer, struct sample_event sample)
{
    if (sample.count > 1) {
        packer->chain.count = 0;
        vec_push(&packer->chain, CHAIN_REPEATED + sample.count);
        vec_append(&packer->chain, sample.chain.bytes, sample.chain.count);
        sample.chain = words_over(packer->chain.items, packer->chain.count);
    }
    recording_write_sample(packer->writer, &sample);
}

static uint64_t address_of(const struct packer *packer, const struct process *process,
                           uint64_t word, uint64_t time_ns)
{
    const struct event_log *log = &packer->replay->source->log;
    uint32_t index = named_frame_of_word(word, log->named_frames.count);
    return index == NO_ID
               ? word
               : placed_address(packer->placer, &log->named_frames.items[index], process, time_ns);
}

// What is stored of binaries and JIT code goes by addresses.
static void replace_named_frames(struct packer *packer, const struct process *process,
                                 struct sample_event *sample)
{
    packer->chain.count = 0;
    for (uint32_t i = 0; i < sample->chain.count; i++)
        vec_push(&packer->chain,
                 address_of(packer, process, word_at(sample->chain, i), sample->time_ns));
    sample->chain = words_over(packer->chain.items, packer->chain.count);
    sample->ip = address_of(packer, process, sample->ip, sample->time_ns);
}

static void take_sample(void *context, const struct sample_event *event)
{
    struct packer *packer = context;
    struct sample_event sample = *event;
    const struct process *process =
        space_process(packer->replay->space, sample.pid, sample.time_ns);
    sample.chain = unwinder_walk(packer->unwinder, process, event);
    write_sample(packer, sample);
    if (packer->placer)
        replace_named_frames(packer, process, &sample);
    completer_note(packer->completer, process, &sample);
    if (++packer->sample_count % SAMPLES_PER_STORE == 0)
        completer_store(packer->completer, ALL_CODE_KNOWN);
}

static void write_log(const struct packer *packer)
{
    const struct source *source = packer->replay->source;
    const struct event_log *log = &source->log;
    vec_each (original, &log->changes) {
        struct space_event change = *original;
        if (change.change == SPACE_MAPPING)
            change.mapping.build_id = space_build_id(packer->replay->space, original);
        recording_write_change(packer->writer, &change);
    }
    recording_write_losses(packer->writer, MAX(source->end_ns, 1), log->lost_samples,
                           log->throttles);
    recording_write_markers(packer->writer, log->markers.items, log->markers.count);
    recording_write_named_frames(packer->writer, log->named_frames.items, log->named_frames.count);
    recording_write_object_types(packer->writer, log, 0);
    vec_each (pair, &log->clocks.pairs)
        recording_write_clock_pair(packer->writer, *pair);
    vec_each (script, &log->scripts)
        recording_write_script(packer->writer, script);
    vec_each (note, &log->notes)
        recording_write_note(packer->writer, *note);
}

bool pack_recording(const struct replay *replay, int fd, const char *path, struct error *err)
{
    const struct source *source = replay->source;
    struct packer packer = {.replay = replay,
                            .writer = recording_writer_create(fd, path, &source->log)};
    packer.completer = completer_create(replay->space, packer.writer, err);
    bool ok = packer.completer != NULL;
    if (ok) {
        write_log(&packer);
        packer.placer = frame_placer_create(replay);
        packer.unwinder = unwinder_create(replay->space, source->log.architecture);
        source->format->read_samples(source, 0, source->chunk_count,
                                     (struct sample_sink){take_sample, &packer});
        if (source_damage_note(source))
            recording_write_note(packer.writer, source_damage_note(source));
        unwinder_destroy(packer.unwinder);
        frame_placer_destroy(packer.placer);
        vec_free(&packer.chain);
        completer_store(packer.completer, ALL_CODE_KNOWN);
        completer_finish(packer.completer);
        ok = recording_finish(packer.writer, err);
    }
    recording_writer_destroy(packer.writer);
    return ok;
}
