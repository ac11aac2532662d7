// The library writes in a child process, and the readers must find just what it was told.
#include "testing.h"

#include "base/file.h"
#include "format/jit/files.h"
#include "format/jit/jitdump.h"
#include "format/jit/marker_file.h"
#include "format/jit/side_file.h"
#include "jitsight/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, LOADS_PER_THREAD = 300, MARKERS_PER_LOAD = 50, FORKS = 5 };

static const uint8_t machine_code[4096] = {1, 2, 3};

struct fixture {
    char *folder;
    pid_t writer;
    struct event_log log;
    struct warnings warnings;
};

static int set_up(void **state)
{
    struct fixture *f = *state = xmalloc(sizeof *f);
    *f = (struct fixture){.folder = xasprintf("%s/jit-library-XXXXXX", temporary_directory()),
                          .log.clocks.is_monotonic = true,
                          .warnings = WARNINGS_INIT};
    return mkdtemp(f->folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    int result = nftw(f->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    event_log_free(&f->log);
    warnings_free(&f->warnings);
    free(f->folder);
    free(f);
    return result;
}

// In a writer, where cmocka's assertions do not work.
#define expect(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), _exit(1)))

static void start_writer(struct fixture *f, void (*scenario)(void))
{
    f->writer = fork();
    if (f->writer == 0) {
        expect(chdir(f->folder) == 0);
        expect(jitsight_start(&(struct jitsight_options){sizeof(struct jitsight_options), "."}));
        scenario();
        _exit(0);
    }
}

static void run_writer(struct fixture *f, void (*scenario)(void))
{
    int status;
    start_writer(f, scenario);
    assert_int_equal(waitpid(f->writer, &status, 0), f->writer);
    assert_int_equal(status, 0);
}

// -1 if the process has no such file.
static int open_written(struct fixture *f, const char *prefix, pid_t pid, const char *suffix)
{
    AUTO_FREE char *pattern = xasprintf("%s/jitsight-*/%s-%d.%s", f->folder, prefix, pid, suffix);
    glob_t found;
    int fd = glob(pattern, 0, NULL, &found) == 0 ? open(found.gl_pathv[0], O_RDWR) : -1;
    globfree(&found);
    return fd;
}

static struct code_source *open_code(struct fixture *f, pid_t pid)
{
    struct code_source *dump =
        jitdump_open(open_written(f, "jit", pid, "dump"), "dump", &f->log.clocks, &f->warnings);
    vec_push(&f->log.code, side_file_wrap(dump, open_written(f, "jit", pid, "side"), "side",
                                          &f->log.clocks, &f->warnings));
    return vec_last(&f->log.code);
}

static struct code_source *read_code(struct fixture *f, pid_t pid)
{
    struct code_source *code = open_code(f, pid);
    code->ops->read_more(code, 0, true);
    return code;
}

static struct code_details details_of(struct fixture *f, struct code_source *code, size_t event)
{
    struct code_details details;
    assert_true(
        code->ops->describe(code, &code->events.items[event], CODE_ALL, &f->log.arena, &details));
    return details;
}

static struct marker_file *open_markers(struct fixture *f, int fd, pid_t pid)
{
    return marker_file_open(fd, "markers", pid, pid, &f->log, &f->warnings);
}

// Returns how many there were.
static size_t read_markers(struct fixture *f, pid_t pid)
{
    f->log.markers.count = 0;
    struct marker_file *file = open_markers(f, open_written(f, "marker", pid, "bin"), pid);
    marker_file_read_more(file, true);
    marker_file_close(file);
    return f->log.markers.count;
}

static void assert_warned(const struct fixture *f, size_t count, const char *words)
{
    const char *last = f->warnings.texts.strings.count ? vec_last(&f->warnings.texts.strings) : "";
    if (f->warnings.texts.strings.count != count || !strstr(last, words))
        fail_msg("%zu warnings; the last is \"%s\"\n", f->warnings.texts.strings.count, last);
}

static uint64_t load(const char *name, size_t offset, enum jitsight_tier tier)
{
    return jitsight_code_load(&(struct jitsight_code){sizeof(struct jitsight_code), name,
                                                      machine_code + offset, 64, .tier = tier});
}

static void mark(const char *name)
{
    jitsight_mark_instant(JITSIGHT_SCHEMA_GENERIC, name, "test", NULL);
}

static void write_code(void)
{
    const struct jitsight_inline calls[] = {{"middle", "a.toy", 11, 0}, {"inner", "b.toy", 22, 1}};
    const struct jitsight_line lines[] = {
        {0, 10, 5, 0, "a.toy"}, {8, 33, 0, 2, "c.toy"}, {16, 21, 0, 1, "b.toy"}, {24}};
    uint64_t id = jitsight_code_load(&(struct jitsight_code){
        sizeof(struct jitsight_code), "outer", machine_code, 32, .lines = lines, .line_count = 4,
        .inlines = calls, .inline_count = 2, .unwind_tables = "frameHDR", .unwind_size = 8,
        .unwind_header_size = 3, .tier = JITSIGHT_TIER_OPTIMIZED, .tier_name = "Fast"});
    jitsight_code_move(id, machine_code, machine_code + 128, 32);
    jitsight_code_unload(machine_code + 128);
    load("plain", 128, JITSIGHT_TIER_UNKNOWN);
    load("regexp", 256, JITSIGHT_TIER_REGEXP);
    jitsight_code_unload(machine_code + 256);
    jitsight_stop();
    expect(!jitsight_is_recording() && !load("after the stop", 0, 0) && !jitsight_now());
}

static void code_round_trips(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_code);
    struct code_source *code = read_code(f, f->writer);
    const enum code_change changes[] = {CODE_LOAD, CODE_MOVE, CODE_UNLOAD,
                                        CODE_LOAD, CODE_LOAD, CODE_UNLOAD};
    assert_int_equal(code->events.count, COUNT_OF(changes));
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        assert_int_equal(code->events.items[i].change, changes[i]);
        assert_true(!i || code->events.items[i].time_ns >= code->events.items[i - 1].time_ns);
    }
    assert_int_equal(code->events.items[2].address, (uintptr_t)machine_code + 128);

    struct code_details outer = details_of(f, code, 0);
    assert_string_equal(outer.raw_name, "outer");
    assert_int_equal(outer.tier, TIER_OPTIMIZED);
    assert_string_equal(outer.tier_word, "Fast");
    assert_memory_equal(outer.bytes, machine_code, 32);
    assert_memory_equal(outer.unwind.bytes, "frameHDR", 8);
    assert_int_equal(outer.unwind.header_size, 3);
    assert_int_equal(outer.position_count, 4);
    const uint32_t inlined[] = {NO_ID, 1, 0, NO_ID}, lines[] = {10, 33, 21, 0};
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(outer.positions[i].inlined, inlined[i]);
        assert_int_equal(outer.positions[i].line, lines[i]);
    }
    assert_string_equal(outer.inlines[1].function.name, "inner");
    assert_string_equal(outer.inlines[1].call_file, "b.toy");
    assert_int_equal(outer.inlines[1].call_line, 22);
    assert_int_equal(outer.inlines[1].caller, 0);
    assert_int_equal(details_of(f, code, 3).tier, TIER_JIT);
    assert_int_equal(details_of(f, code, 4).tier, TIER_REGEXP);
    assert_warned(f, 0, "");
}

static void a_side_file_may_come_second(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_code);
    struct jit_file_set set = {.log = &f->log, .warnings = &f->warnings};
    struct jit_file_owner owner = {.pid = f->writer};
    jit_file_add(&set, JIT_FILE_DUMP, open_written(f, "jit", f->writer, "dump"), "/any/jit-1.dump",
                 owner);
    jit_file_add(&set, JIT_FILE_SIDE, open_written(f, "jit", f->writer, "side"), "/any/jit-1.side",
                 owner);
    jit_files_read(&set, NS_PER_SECOND);
    jit_file_set_free(&set);
    assert_int_equal(f->log.code.items[0]->events.count, 6);
    assert_int_equal(details_of(f, f->log.code.items[0], 0).tier, TIER_OPTIMIZED);
}

static void write_markers_and_die(void)
{
    const struct jitsight_field fields[] = {{"i", JITSIGHT_FIELD_INTEGER},
                                            {"r", JITSIGHT_FIELD_REAL},
                                            {"b", JITSIGHT_FIELD_BOOLEAN},
                                            {"t", JITSIGHT_FIELD_TEXT}};
    struct jitsight_schema schema = {sizeof schema, "Collect", fields, 4};
    uint32_t nameless = jitsight_schema_register(&schema);
    schema.flags = JITSIGHT_SCHEMA_STORE_NAME;
    uint32_t named = jitsight_schema_register(&schema);
    char text[JITSIGHT_MAX_TEXT_BYTES + 10] = {0};
    memset(text, 'x', sizeof text - 1);
    memcpy(text + JITSIGHT_MAX_TEXT_BYTES - 1, "\xc3\xa9", 3);
    union jitsight_value values[] = {
        {.integer = -5}, {.real = 1.5}, {.natural = UINT64_MAX}, {.text = text}};
    values[2].boolean = false;
    jitsight_mark_span(nameless, "dropped", "gc", 100, 250, values);
    jitsight_mark_instant(named, "kept", NULL, values);
    jitsight_mark_span(named, "began before the recording", NULL, 0, 250, values);
    jitsight_mark_instant(named + 1, "no such schema", NULL, values);
    raise(SIGKILL);
}

static void markers_round_trip_and_survive_a_kill(void **state)
{
    struct fixture *f = *state;
    start_writer(f, write_markers_and_die);
    waitpid(f->writer, NULL, 0);
    assert_int_equal(read_markers(f, f->writer), 2);
    const struct marker_event *span = &f->log.markers.items[0], *instant = span + 1;
    assert_string_equal(span->name, "Collect");
    assert_string_equal(span->category, "gc");
    assert_true(span->start_ns == 100 && span->end_ns == 250 && !span->is_instant);
    assert_int_equal(span->tid, f->writer);
    assert_string_equal(span->schema->fields[1].name, "r");
    assert_true(span->values[0].integer == -5 && span->values[1].real == 1.5);
    assert_int_equal(span->values[2].natural, 0);
    assert_int_equal(strlen(span->values[3].text), JITSIGHT_MAX_TEXT_BYTES - 1);
    assert_true(instant->is_instant);
    assert_string_equal(instant->name, "kept");
    assert_warned(f, 0, "");
}

static void *load_and_mark(void *unused)
{
    for (int i = 0; i < LOADS_PER_THREAD; i++) {
        bool is_odd = i % 2;
        expect(load(is_odd ? "odd" : "even", 0, is_odd ? JITSIGHT_TIER_MID : 0));
        for (int k = 0; k < MARKERS_PER_LOAD; k++)
            mark("a name of some length");
    }
    return unused;
}

// Forks while other threads hold the lock, and lists the children in a file.
static void write_from_threads_and_forks(void)
{
    pthread_t threads[THREADS];
    pid_t children[FORKS];
    for (int i = 0; i < THREADS; i++)
        expect(pthread_create(&threads[i], NULL, load_and_mark, NULL) == 0);
    for (int i = 0, status; i < FORKS; i++) {
        children[i] = fork();
        if (children[i] == 0) {
            mark("child");
            _exit(load("child", 0, JITSIGHT_TIER_STUB) ? 0 : 1);
        }
        expect(waitpid(children[i], &status, 0) > 0 && status == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    expect(write_all(creat("children", 0600), children, sizeof children));
}

static void assert_children_have_their_own_files(struct fixture *f)
{
    pid_t children[FORKS];
    AUTO_FREE char *path = xasprintf("%s/children", f->folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    assert_int_equal(read_at(fd, children, sizeof children, 0), sizeof children);
    for (int i = 0; i < FORKS; i++) {
        struct code_source *code = read_code(f, children[i]);
        assert_int_equal(code->events.count, 1);
        assert_int_equal(details_of(f, code, 0).tier, TIER_STUB);
        assert_int_equal(read_markers(f, children[i]), 1);
        assert_int_equal(f->log.markers.items[0].tid, children[i]);
    }
}

static void threads_and_forks_lose_nothing_while_being_read(void **state)
{
    struct fixture *f = *state;
    start_writer(f, write_from_threads_and_forks);
    int fd, status = 0;
    bool has_ended = false;
    while ((fd = open_written(f, "marker", f->writer, "bin")) < 0 && !has_ended)
        has_ended = waitpid(f->writer, &status, WNOHANG);
    struct marker_file *markers = open_markers(f, fd, f->writer);
    struct code_source *code = open_code(f, f->writer);
    do {
        has_ended = has_ended || waitpid(f->writer, &status, WNOHANG);
        marker_file_read_more(markers, has_ended);
        code->ops->read_more(code, 0, has_ended);
    } while (!has_ended);
    marker_file_close(markers);
    assert_int_equal(status, 0);

    assert_int_equal(f->log.markers.count, THREADS * LOADS_PER_THREAD * MARKERS_PER_LOAD);
    vec_each (marker, &f->log.markers)
        assert_string_equal(marker->name, "a name of some length");
    assert_int_equal(code->events.count, THREADS * LOADS_PER_THREAD);
    for (size_t i = 0; i < code->events.count; i++) {
        struct code_details details = details_of(f, code, i);
        assert_string_equal(details.raw_name, details.tier == TIER_MID ? "odd" : "even");
    }
    assert_children_have_their_own_files(f);
    assert_warned(f, 0, "");
}

static _Atomic int signals_taken;

static void report_from_handler(int signal)
{
    (void)signal;
    load("handler", 0, JITSIGHT_TIER_STUB);
    mark("handler");
    signals_taken++;
}

static void write_under_signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_from_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (signals_taken < 200) {
        errno = EDOM;
        expect(load("main", 0, 0));
        mark("main");
        expect(errno == EDOM);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void signal_handlers_may_report(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_under_signals);
    struct code_source *code = read_code(f, f->writer);
    for (size_t i = 0; i < code->events.count; i++) {
        struct code_details details = details_of(f, code, i);
        assert_string_equal(details.raw_name, details.tier == TIER_STUB ? "handler" : "main");
    }
    assert_true(read_markers(f, f->writer) >= code->events.count);
}

static void write_past_the_size_limit(void)
{
    expect(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    for (int i = 0; i < 50000; i++)
        mark("marker");
    while (load("function", 0, 0))
        continue;
    expect(jitsight_error() == EFBIG);
}

static void a_size_limit_costs_only_what_does_not_fit(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_past_the_size_limit);
    assert_true(read_code(f, f->writer)->events.count > 1000);
    AUTO_FREE char *dropped =
        xasprintf(": %zu markers were dropped", 50000 - read_markers(f, f->writer));
    assert_warned(f, 1, dropped);
}

static void write_after_closing_every_descriptor(void)
{
    expect(load("before", 0, JITSIGHT_TIER_MID));
    enum { DESCRIPTORS = 1016 }; // the library's are among them, and a few are left
    for (int fd = 3; fd < DESCRIPTORS; fd++)
        close(fd);
    int own = creat("own", 0600);
    for (int fd = own + 1; fd < DESCRIPTORS; fd++)
        dup2(own, fd);
    expect(load("after", 0, JITSIGHT_TIER_MID));
    for (int fd = own; fd < DESCRIPTORS; fd++)
        expect(lseek(fd, 0, SEEK_END) == 0);
}

static void the_hosts_descriptors_are_left_alone(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_after_closing_every_descriptor);
    assert_int_equal(read_code(f, f->writer)->events.count, 2);
}

static void write_after_the_folder_became_a_link(void)
{
    glob_t found;
    mark("makes the folder");
    expect(glob("jitsight-*", 0, NULL, &found) == 0);
    expect(rename(found.gl_pathv[0], "moved") == 0 && mkdir("target", 0700) == 0);
    expect(symlink("target", found.gl_pathv[0]) == 0);
    expect(!load("function", 0, 0) && rmdir("target") == 0);
}

static void a_planted_link_is_not_followed(void **state)
{
    run_writer(*state, write_after_the_folder_became_a_link);
}

static void write_with_an_older_header(void)
{
    struct jitsight_code code = {offsetof(struct jitsight_code, bytes),
                                 "old",
                                 machine_code,
                                 8,
                                 .line_count = 99,
                                 .tier = JITSIGHT_TIER_MID};
    expect(jitsight_code_load(&code) && !jitsight_code_load(NULL));
    expect(jitsight_schema_register(NULL) == JITSIGHT_SCHEMA_GENERIC);
}

static void members_past_struct_size_are_ignored(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_with_an_older_header);
    assert_int_equal(details_of(f, read_code(f, f->writer), 0).tier, TIER_JIT);
}

static void write_three_markers(void)
{
    mark("1");
    mark("2");
    mark("3");
}

static void an_unfinished_marker_is_awaited_then_skipped(void **state)
{
    enum { SECOND_RECORD_AT = 64 };
    struct fixture *f = *state;
    run_writer(f, write_three_markers);
    int fd = open_written(f, "marker", f->writer, "bin");
    assert_int_equal(pwrite(fd, &(uint32_t){0}, 4, SECOND_RECORD_AT), 4);
    struct marker_file *file = open_markers(f, fd, f->writer);
    marker_file_read_more(file, false);
    assert_int_equal(f->log.markers.count, 1);
    marker_file_read_more(file, true);
    marker_file_close(file);
    assert_int_equal(f->log.markers.count, 2);
    assert_string_equal(f->log.markers.items[1].name, "3");
    assert_warned(f, 1, "offset 0x40: the writer ended");
}

static void write_code_and_markers(void)
{
    const struct jitsight_field field = {"t", JITSIGHT_FIELD_TEXT};
    uint32_t schema = jitsight_schema_register(
        &(struct jitsight_schema){sizeof(struct jitsight_schema), "S", &field, 1});
    jitsight_mark_span(schema, "n", "c", 1, 2, &(union jitsight_value){.text = "text"});
    write_three_markers();
    write_code();
}

static void assert_code_is_usable(struct fixture *f)
{
    struct code_source *code = read_code(f, f->writer);
    size_t loads = 0;
    for (size_t i = 0; i < code->events.count; i++) {
        if (code->events.items[i].change != CODE_LOAD)
            continue;
        loads++;
        struct code_details details = details_of(f, code, i);
        assert_true(details.tier < TIER_NATIVE);
        for (uint32_t k = 0; k < details.position_count; k++)
            assert_true(details.positions[k].inlined + 1 <= details.inline_count);
        for (uint32_t k = 0; k < details.inline_count; k++)
            assert_true(details.inlines[k].caller + 1 <= k);
    }
    assert_int_equal(loads, 3);
    code_source_destroy(f->log.code.items[--f->log.code.count]);
}

static void damage_costs_no_load_and_invents_no_index(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_code_and_markers);
    AUTO_CLOSE int side = open_written(f, "jit", f->writer, "side");
    AUTO_CLOSE int markers = open_written(f, "marker", f->writer, "bin");
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        int fd = round % 2 ? side : markers;
        uint8_t sound[512], damaged[sizeof sound];
        size_t size = read_at(fd, sound, sizeof sound, 0);
        memcpy(damaged, sound, size);
        for (int i = 0; i < 3; i++)
            damaged[random_below(&seed, size)] = (uint8_t)random_word(&seed);
        assert_int_equal(pwrite(fd, damaged, size, 0), size);
        assert_int_equal(ftruncate(fd, round % 5 ? size : random_below(&seed, size)), 0);
        assert_code_is_usable(f);
        assert_true(read_markers(f, f->writer) <= 4);
        assert_int_equal(pwrite(fd, sound, size, 0), size);
    }
}

static void text_markers_are_read_as_they_grow(void **state)
{
    static const char text[] = "\xef\xbb\xbf"
                               "10 20 first one\r\n\n \t\r\n"
                               "30\t40\t bad \xff utf8 \n"
                               "5 4 backwards\n"
                               "50 50 instant\n"
                               "99999999999999999999 1 overflow\n"
                               "60 70 cut sh";
    struct fixture *f = *state;
    AUTO_FREE char *path = xasprintf("%s/marker-1.txt", f->folder);
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    struct marker_file *file = open_markers(f, fd, 1);
    for (size_t i = 0; i < strlen(text); i++) {
        marker_file_read_more(file, false);
        assert_true(write_all(fd, text + i, 1));
    }
    assert_warned(f, 2, "line 7: the start is no whole decimal number");
    marker_file_read_more(file, true);
    marker_file_close(file);
    assert_warned(f, 3, "line 8: the last line has no newline");
    const struct marker_event *markers = f->log.markers.items;
    assert_int_equal(f->log.markers.count, 3);
    assert_string_equal(markers[0].name, "first one");
    assert_true(markers[0].start_ns == 10 && markers[0].end_ns == 20);
    assert_string_equal(markers[1].name, "bad \xff utf8");
    assert_true(markers[2].is_instant);
}

static void markers_on_an_unknown_clock_are_refused(void **state)
{
    struct fixture *f = *state;
    run_writer(f, write_three_markers);
    f->log.clocks.is_monotonic = false;
    assert_int_equal(read_markers(f, f->writer), 0);
    assert_warned(f, 1, "perf record -k 1");
}

#define WITH_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    unsetenv("JITDUMP_USE_ARCH_TIMESTAMP");
    const struct CMUnitTest tests[] = {
        WITH_FOLDER(code_round_trips),
        WITH_FOLDER(a_side_file_may_come_second),
        WITH_FOLDER(markers_round_trip_and_survive_a_kill),
        WITH_FOLDER(threads_and_forks_lose_nothing_while_being_read),
        WITH_FOLDER(signal_handlers_may_report),
        WITH_FOLDER(a_size_limit_costs_only_what_does_not_fit),
        WITH_FOLDER(the_hosts_descriptors_are_left_alone),
        WITH_FOLDER(a_planted_link_is_not_followed),
        WITH_FOLDER(members_past_struct_size_are_ignored),
        WITH_FOLDER(an_unfinished_marker_is_awaited_then_skipped),
        WITH_FOLDER(damage_costs_no_load_and_invents_no_index),
        WITH_FOLDER(text_markers_are_read_as_they_grow),
        WITH_FOLDER(markers_on_an_unknown_clock_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
