// Plays a profiled process against the recorder's own listener, and records what comes of it.
#include "fuzz.h"

#include "os/kernel_settings.h"
#include "profile/profile.h"
#include "sampler/timer/listener.h"
#include "sampler/unsampled.h"
#include "store/recording_sink.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// No process has such a pid, so nothing real is looked at.
enum { FIRST_PID = 5000000, MAX_PROCESSES = 4, SMALL_MAILBOX_BYTES = 4 << 20 };

enum step { STEP_GREET, STEP_ENTRY, STEP_SCRIBBLE, STEP_DRAIN, STEP_COUNT };

enum greeting_flaw { NO_TOKEN = 1, NO_MEMORY = 2, NO_SEAL = 4, TINY_MEMORY = 8 };

struct harness {
    struct timer_output output;
    struct live *live;
    struct unsampled unsampled;
    struct warnings *warnings;
    VEC(struct timer_process) processes;
};

static struct timer_listener listener;

static void close_listener(void)
{
    timer_listener_close(&listener);
}

static void take_sample(void *context, const struct sample_event *sample)
{
    live_take_sample(((struct harness *)context)->live, (struct raw_sample){.sample = *sample});
}

static void take_event(void *context, const struct sampler_event *event)
{
    struct harness *harness = context;
    if (event->kind == EVENT_SAMPLE) {
        unsampled_note_sample(&harness->unsampled, &event->raw.sample);
        live_take_sample(harness->live, event->raw);
    } else if (event->kind == EVENT_THREAD_TIME) {
        unsampled_end_thread(&harness->unsampled, &event->thread_time);
    } else if (event->kind == EVENT_CHANGE) {
        struct space_event change = event->change;
        const char **text = space_event_text(&change);
        if (text)
            *text = pool_text(&live_log(harness->live)->strings, *text);
        live_take_change(harness->live, &change);
    }
}

static void add_process(void *context, struct timer_process process)
{
    struct harness *harness = context;
    process.mappings.pid = FIRST_PID + (uint32_t)harness->processes.count;
    vec_push(&harness->processes, process);
}

// greeting = flaws:u8 message
static void greet(struct harness *harness, struct cursor body)
{
    uint8_t flaws = cursor_u8(&body);
    CLEANUP(buffer_free) struct buffer greeting = {0};
    buffer_u64(&greeting, flaws & NO_TOKEN ? 0 : listener.token);
    buffer_bytes(&greeting, body.data + body.pos, cursor_left(&body));
    AUTO_CLOSE int memory = memfd_create("mailbox", MFD_ALLOW_SEALING);
    union descriptor_message control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &memory, sizeof memory);
    struct msghdr message = {.msg_iov = &(struct iovec){greeting.items, greeting.count},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = flaws & NO_MEMORY ? 0 : sizeof control};
    struct sockaddr_un address = timer_socket_address(listener.path, SOCKET_ABSTRACT);
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (ftruncate(memory, flaws & TINY_MEMORY ? flaws : SMALL_MAILBOX_BYTES) != 0 ||
        fcntl(memory, F_ADD_SEALS, flaws & NO_SEAL ? 0 : F_SEAL_SHRINK) != 0 ||
        connect(connection, (struct sockaddr *)&address, sizeof address) != 0 ||
        sendmsg(connection, &message, 0) < 0)
        abort();
    listener.warnings = harness->warnings;
    listener.on_join = add_process;
    listener.context = harness;
    timer_listener_poll(&listener);
}

static void put_entry(struct mailbox box, struct cursor body)
{
    struct timer_entry *entry = mailbox_claim(box, ENTRY_NONE, body.end);
    if (!entry)
        return;
    memcpy(entry, body.data, body.end);
    mailbox_publish(box, entry);
}

// scribble = offset:u32 bytes
static void scribble(struct mailbox box, struct cursor body)
{
    size_t offset = cursor_u32(&body) % box.bytes;
    memcpy((char *)box.header + offset, body.data + body.pos,
           MIN(cursor_left(&body), box.bytes - offset));
}

static uint32_t find_pid(void *context, uint64_t identity)
{
    vec_each (process, &((struct harness *)context)->processes)
        if (process->identity == identity)
            return process->mappings.pid;
    return 0;
}

static void drain(struct harness *harness)
{
    struct timer_reader reader = {&harness->output, harness->warnings, find_pid, harness};
    live_read_files(harness->live);
    vec_each (process, &harness->processes)
        timer_process_drain(process, &reader);
}

// input = (step:u8 process:u8 size:u16 body)*
static void play(struct harness *harness, struct cursor input)
{
    while (cursor_left(&input)) {
        enum step step = cursor_u8(&input) % STEP_COUNT;
        size_t process = cursor_u8(&input) % MAX_PROCESSES, size = cursor_u16(&input);
        struct cursor body = cursor_slice(&input, MIN(size, cursor_left(&input)));
        if (step == STEP_GREET && harness->processes.count < MAX_PROCESSES)
            greet(harness, body);
        else if (step == STEP_ENTRY && process < harness->processes.count)
            put_entry(harness->processes.items[process].mailbox, body);
        else if (step == STEP_SCRIBBLE && process < harness->processes.count)
            scribble(harness->processes.items[process].mailbox, body);
        else if (step == STEP_DRAIN)
            drain(harness);
    }
    drain(harness);
}

static void record(struct cursor input, const char *path, struct warnings *warnings)
{
    struct error err;
    struct harness harness = {.warnings = warnings};
    CLEANUP(event_log_free) struct event_log log = {0};
    timer_output_init(&harness.output, &(struct sampler_options){0}, &log);
    harness.output.sink = (struct event_sink){take_event, &harness};
    harness.unsampled =
        (struct unsampled){.clock = timer_clock(&harness.output), .sink = {take_sample, &harness}};
    describe_machine(&log);
    AUTO_CLOSE int fd = open(path, O_RDWR);
    harness.live = live_create(&(struct live_options){.log = &log, .warnings = warnings});
    struct live_sink *sink = recording_sink_create(
        harness.live, (struct recording_target){.fd = fd, .path = path}, &err);
    if (!sink)
        abort();
    play(&harness, input);
    if (!live_finish(harness.live, monotonic_now_ns(), &err))
        abort();
    recording_sink_destroy(sink);
    live_destroy(harness.live);
    vec_each (process, &harness.processes)
        timer_process_free(process);
    vec_free(&harness.processes);
    unsampled_free(&harness.unsampled);
    timer_output_free(&harness.output);
}

void fuzz_timer(struct cursor input, struct warnings *warnings)
{
    struct error err;
    if (!listener.path && (!timer_listener_open(&listener, &err) || atexit(close_listener)))
        abort();
    struct profile_options options = {.input.path =
                                          write_input("recording", cursor_over("", 0, false))};
    record(input, options.input.path, warnings);
    // Whatever the process did, the recording must open.
    struct profile *profile = profile_load(&options, warnings, &err);
    if (!profile)
        abort();
    profile_destroy(profile);
}
