// A JIT for tests, built on the library. Its arguments are steps, carried out in order:
//
//     toy_jit load 0 first spin 0 100 load 0 second spin 0 200
//
// A SLOT is a page, from 0 to 63. A function is 128 bytes: two halves, each a whole loop that keeps
// a frame pointer. MS is milliseconds of the thread's CPU time.
//
// Settings, for the steps after them
//   dir PATH             write there without being asked by the environment (for plain perf)
//   map                  announce code in /tmp/perf-PID.map instead of a dump
//   memfd                map the code twice from a memfd; before any code
//   tier NUMBER WORD     an enum jitsight_tier, and the word for it
//   lines FILE LINE      the first half is at LINE of FILE, the second at LINE + 1
//   inline NAME          after `lines`: the first half is NAME, line 7 of inlined.toy
// Code
//   load SLOT NAME       write a function and announce it, replacing what was there
//   load-half SLOT NAME  the same for the first half only
//   place SLOT           write a function and tell no one
//   announce SLOT NAME   announce it late
//   caller SLOT NAME TO  load a function that calls the one in slot TO
//   move SLOT TO         move a function to slot TO
//   unload SLOT          say that it is gone; its bytes can still run
//   many COUNT           announce COUNT small functions, many_0 and so on, and spin 50 ms in the
//                        first, the middle and the last one
//   hostile MS           load awkward names from slot 32 on, and spin MS in each
// Running
//   spin SLOT MS         run the first half
//   spin-tail SLOT MS    run the second half
//   sleep MS             of wall time
//   fork                 the child does the steps up to `exit`; the parent waits, then skips them
//   exit                 end with status 0
//   pid                  print the process id
//   crash SLOT NAME      load a function that faults with SIGSEGV, and run it
//   load-crash SLOT NAME  the same, without running it
//   kill                 die of SIGKILL
// Markers, of the category "toy"
//   instant NAME
//   span NAME SLOT MS    spin inside a span with the fields slot, ms, share, is_hot and note
//   text-span NAME SLOT MS   the same in marker-PID.txt in the working folder, without fields
#include <jitsight/jit.h>

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { SLOT_COUNT = 64, SLOT_BYTES = 4096, HALF_BYTES = 64, FUNCTION_BYTES = 2 * HALF_BYTES };

// Each is a function of (iterations, callee).
#if defined(__x86_64__)
static const uint8_t loop_code[] = {
    0x55,             // push rbp
    0x48, 0x89, 0xe5, // mov rbp, rsp
    0x48, 0xff, 0xcf, // 1: dec rdi
    0x75, 0xfb,       // jnz 1b
    0x5d, 0xc3,       // pop rbp; ret
};
static const uint8_t caller_code[] = {
    0x55, 0x48, 0x89, 0xe5, // push rbp; mov rbp, rsp
    0xff, 0xd6,             // call rsi
    0x5d, 0xc3,             // pop rbp; ret
};
static const uint8_t crash_code[] = {
    0x55, 0x48, 0x89, 0xe5, // push rbp; mov rbp, rsp
    0x48, 0x89, 0x3e,       // mov [rsi], rdi
    0x5d, 0xc3,             // pop rbp; ret
};
enum { FILLER = 0xcc };
#elif defined(__aarch64__)
static const uint32_t loop_code[] = {
    0xa9bf7bfd, 0x910003fd, // stp x29, x30, [sp, #-16]!; mov x29, sp
    0xf1000400, 0x54ffffe1, // 1: subs x0, x0, #1; b.ne 1b
    0xa8c17bfd, 0xd65f03c0, // ldp x29, x30, [sp], #16; ret
};
static const uint32_t caller_code[] = {
    0xa9bf7bfd, 0x910003fd, // stp x29, x30, [sp, #-16]!; mov x29, sp
    0xd63f0020,             // blr x1
    0xa8c17bfd, 0xd65f03c0, // ldp x29, x30, [sp], #16; ret
};
static const uint32_t crash_code[] = {
    0xa9bf7bfd, 0x910003fd, // stp x29, x30, [sp, #-16]!; mov x29, sp
    0xf9000020,             // str x0, [x1]
    0xa8c17bfd, 0xd65f03c0, // ldp x29, x30, [sp], #16; ret
};
enum { FILLER = 0 };
#elif defined(__arm__)
// The low word of `iterations` is in r0, and `callee` in r2.
static const uint32_t loop_code[] = {
    0xe92d4800, 0xe1a0b00d, // push {r11, lr}; mov r11, sp
    0xe2500001, 0x1afffffd, // 1: subs r0, r0, #1; bne 1b
    0xe8bd8800,             // pop {r11, pc}
};
static const uint32_t caller_code[] = {
    0xe92d4800, 0xe1a0b00d, // push {r11, lr}; mov r11, sp
    0xe12fff32,             // blx r2
    0xe8bd8800,             // pop {r11, pc}
};
static const uint32_t crash_code[] = {
    0xe92d4800, 0xe1a0b00d, // push {r11, lr}; mov r11, sp
    0xe5820000,             // str r0, [r2]
    0xe8bd8800,             // pop {r11, pc}
};
enum { FILLER = 0 };
#else
#error "the test JIT generates x86-64, AArch64 and ARM code only"
#endif

typedef void generated_function(uint64_t iterations, const void *callee);

struct toy {
    char **next_step;
    uint8_t *writable, *executable;
    struct {
        uint64_t id;
        const char *name;
        const uint8_t *callee;
    } slots[SLOT_COUNT];
    bool uses_map;
    uint32_t tier, line, span_schema;
    const char *tier_name, *file, *inlined_name;
};

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "toy_jit: cannot %s\n", what);
        exit(2);
    }
}

static uint32_t number(const char *text)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    require(*text && !*end, "read a number");
    return (uint32_t)value;
}

static size_t slot_number(const char *text)
{
    require(number(text) < SLOT_COUNT, "use that slot");
    return number(text);
}

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint8_t *map_memory(size_t size, int protection, int fd)
{
    void *memory =
        mmap(NULL, size, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    require(memory != MAP_FAILED, "map memory");
    return memory;
}

static uint8_t *address_of(const struct toy *toy, size_t slot)
{
    return toy->executable + slot * SLOT_BYTES;
}

static void flush_code(uint8_t *address, size_t size)
{
    __builtin___clear_cache((char *)address, (char *)address + size);
}

// Fills `size` bytes of the slot with one copy of the code in each half.
static void write_code(struct toy *toy, size_t slot, const void *code, size_t code_size,
                       size_t size)
{
    uint8_t *target = toy->writable + slot * SLOT_BYTES;
    memset(target, FILLER, size);
    for (size_t offset = 0; offset < size; offset += HALF_BYTES)
        memcpy(target + offset, code, code_size);
    flush_code(address_of(toy, slot), size);
    toy->slots[slot].callee = NULL;
}

static void write_map_line(const void *address, size_t size, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0644);
    require(fd >= 0, "open the perf map");
    dprintf(fd, "%" PRIxPTR " %zx %s\n", (uintptr_t)address, size, name);
    close(fd);
}

static uint64_t announce_at(const struct toy *toy, const void *address, size_t size,
                            const char *name)
{
    if (toy->uses_map) {
        write_map_line(address, size, name);
        return 0;
    }
    struct jitsight_inline call = {toy->inlined_name, toy->file, toy->line};
    struct jitsight_line lines[] = {{.line = toy->line, .file = toy->file},
                                    {HALF_BYTES, toy->line + 1, .file = toy->file}};
    if (toy->inlined_name)
        lines[0] = (struct jitsight_line){.line = 7, .inlined = 1, .file = "inlined.toy"};
    return jitsight_code_load(&(struct jitsight_code){
        .struct_size = sizeof(struct jitsight_code),
        .name = name,
        .address = address,
        .size = size,
        .lines = lines,
        .line_count = toy->file ? size / HALF_BYTES : 0,
        .inlines = &call,
        .inline_count = toy->inlined_name != NULL,
        .tier = toy->tier,
        .tier_name = toy->tier_name,
    });
}

static void announce(struct toy *toy, size_t slot, size_t size, const char *name)
{
    toy->slots[slot].name = name;
    toy->slots[slot].id = announce_at(toy, address_of(toy, slot), size, name);
}

static void load_loop(struct toy *toy, size_t slot, size_t size, const char *name)
{
    write_code(toy, slot, loop_code, sizeof loop_code, size);
    announce(toy, slot, size, name);
}

__attribute__((noinline)) static void run_generated(const uint8_t *code, const void *callee,
                                                    uint32_t ms)
{
    generated_function *function = (generated_function *)(uintptr_t)code;
    uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * UINT64_C(1000000);
    do
        function(1000000, callee);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end);
}

static void step_dir(struct toy *toy, char **words)
{
    (void)toy;
    jitsight_stop();
    jitsight_start(&(struct jitsight_options){sizeof(struct jitsight_options), words[0]});
}

static void step_map(struct toy *toy, char **words)
{
    (void)words;
    toy->uses_map = true;
}

static void step_memfd(struct toy *toy, char **words)
{
    (void)words;
    int fd = memfd_create("toy-code", MFD_CLOEXEC);
    require(fd >= 0 && ftruncate(fd, SLOT_COUNT * SLOT_BYTES) == 0, "make a memfd");
    toy->writable = map_memory(SLOT_COUNT * SLOT_BYTES, PROT_READ | PROT_WRITE, fd);
    toy->executable = map_memory(SLOT_COUNT * SLOT_BYTES, PROT_READ | PROT_EXEC, fd);
    close(fd);
}

static void step_tier(struct toy *toy, char **words)
{
    toy->tier = number(words[0]);
    toy->tier_name = words[1];
}

static void step_lines(struct toy *toy, char **words)
{
    toy->file = words[0];
    toy->line = number(words[1]);
    toy->inlined_name = NULL;
}

static void step_inline(struct toy *toy, char **words)
{
    require(toy->file, "inline without lines");
    toy->inlined_name = words[0];
}

static void step_load(struct toy *toy, char **words)
{
    load_loop(toy, slot_number(words[0]), FUNCTION_BYTES, words[1]);
}

static void step_load_half(struct toy *toy, char **words)
{
    load_loop(toy, slot_number(words[0]), HALF_BYTES, words[1]);
}

static void step_place(struct toy *toy, char **words)
{
    write_code(toy, slot_number(words[0]), loop_code, sizeof loop_code, FUNCTION_BYTES);
}

static void step_announce(struct toy *toy, char **words)
{
    announce(toy, slot_number(words[0]), FUNCTION_BYTES, words[1]);
}

static void step_caller(struct toy *toy, char **words)
{
    size_t slot = slot_number(words[0]);
    write_code(toy, slot, caller_code, sizeof caller_code, FUNCTION_BYTES);
    toy->slots[slot].callee = address_of(toy, slot_number(words[2]));
    step_announce(toy, words);
}

static void step_move(struct toy *toy, char **words)
{
    size_t from = slot_number(words[0]), to = slot_number(words[1]);
    memmove(toy->writable + to * SLOT_BYTES, address_of(toy, from), FUNCTION_BYTES);
    flush_code(address_of(toy, to), FUNCTION_BYTES);
    toy->slots[to] = toy->slots[from];
    if (toy->uses_map)
        write_map_line(address_of(toy, to), FUNCTION_BYTES, toy->slots[to].name);
    else
        jitsight_code_move(toy->slots[to].id, address_of(toy, from), address_of(toy, to),
                           FUNCTION_BYTES);
}

static void step_unload(struct toy *toy, char **words)
{
    if (!toy->uses_map)
        jitsight_code_unload(address_of(toy, slot_number(words[0])));
}

static void step_many(struct toy *toy, char **words)
{
    enum { SIZE = 32 };
    size_t count = number(words[0]);
    uint8_t *code = map_memory(count * SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, -1);
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "many_%zu", i);
        memcpy(code + i * SIZE, loop_code, sizeof loop_code);
        announce_at(toy, code + i * SIZE, SIZE, name);
    }
    flush_code(code, count * SIZE);
    const size_t hot[] = {0, count / 2, count - 1};
    for (size_t i = 0; i < COUNT_OF(hot); i++)
        run_generated(code + hot[i] * SIZE, NULL, 50);
}

static void step_hostile(struct toy *toy, char **words)
{
    static const char *const names[] = {
        "</script><img src=x onerror=\"alert('a&b')\">",
        "fill<[u8; 32]>",
        "ends in a number 42",
        "=cmd|' /C calc'!A0,\"quoted\"",
        "escape \x1b[31mred\x1b]0;title\a",
        "tab\tand\\backslash %s%n $(id) `id`",
        "bad utf8 \xff\xc3( and good \xe2\x82\xac",
        "two\nlines",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        load_loop(toy, 32 + i, FUNCTION_BYTES, names[i]);
        run_generated(address_of(toy, 32 + i), NULL, number(words[0]));
    }
}

static void step_spin(struct toy *toy, char **words)
{
    size_t slot = slot_number(words[0]);
    run_generated(address_of(toy, slot), toy->slots[slot].callee, number(words[1]));
}

static void step_spin_tail(struct toy *toy, char **words)
{
    size_t slot = slot_number(words[0]);
    run_generated(address_of(toy, slot) + HALF_BYTES, toy->slots[slot].callee, number(words[1]));
}

static void step_sleep(struct toy *toy, char **words)
{
    (void)toy;
    usleep(number(words[0]) * 1000);
}

static void step_fork(struct toy *toy, char **words)
{
    (void)words;
    pid_t child = fork();
    if (child == 0)
        return;
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "run the child");
    while (*toy->next_step && strcmp(*toy->next_step++, "exit") != 0)
        continue;
}

static void step_exit(struct toy *toy, char **words)
{
    (void)toy, (void)words;
    exit(0);
}

static void step_pid(struct toy *toy, char **words)
{
    (void)toy, (void)words;
    dprintf(STDOUT_FILENO, "%d\n", getpid());
}

static void step_load_crash(struct toy *toy, char **words)
{
    size_t slot = slot_number(words[0]);
    write_code(toy, slot, crash_code, sizeof crash_code, FUNCTION_BYTES);
    step_announce(toy, words);
}

static void step_crash(struct toy *toy, char **words)
{
    step_load_crash(toy, words);
    run_generated(address_of(toy, slot_number(words[0])), NULL, 0);
}

static void step_kill(struct toy *toy, char **words)
{
    (void)toy, (void)words;
    raise(SIGKILL);
}

static void step_instant(struct toy *toy, char **words)
{
    (void)toy;
    jitsight_mark_instant(JITSIGHT_SCHEMA_GENERIC, words[0], "toy", NULL);
}

static void step_span(struct toy *toy, char **words)
{
    uint64_t start = jitsight_now();
    step_spin(toy, words + 1);
    const union jitsight_value values[] = {{.integer = number(words[1])},
                                           {.natural = number(words[2])},
                                           {.real = 0.5},
                                           {.boolean = true},
                                           {.text = "a note"}};
    jitsight_mark_span(toy->span_schema, words[0], "toy", start, 0, values);
}

static void step_text_span(struct toy *toy, char **words)
{
    char path[64];
    snprintf(path, sizeof path, "marker-%d.txt", getpid());
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND, 0644);
    require(fd >= 0, "open the marker file");
    if (lseek(fd, 0, SEEK_END) == 0)
        map_memory(1, PROT_READ | PROT_EXEC, fd);
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    step_spin(toy, words + 1);
    dprintf(fd, "%" PRIu64 " %" PRIu64 " %s\n", start, clock_ns(CLOCK_MONOTONIC), words[0]);
    close(fd);
}

static const struct step {
    const char *name;
    int word_count;
    void (*run)(struct toy *toy, char **words);
} steps[] = {
    {"dir", 1, step_dir},
    {"map", 0, step_map},
    {"memfd", 0, step_memfd},
    {"tier", 2, step_tier},
    {"lines", 2, step_lines},
    {"inline", 1, step_inline},
    {"load", 2, step_load},
    {"load-half", 2, step_load_half},
    {"place", 1, step_place},
    {"announce", 2, step_announce},
    {"caller", 3, step_caller},
    {"move", 2, step_move},
    {"unload", 1, step_unload},
    {"many", 1, step_many},
    {"hostile", 1, step_hostile},
    {"spin", 2, step_spin},
    {"spin-tail", 2, step_spin_tail},
    {"sleep", 1, step_sleep},
    {"fork", 0, step_fork},
    {"exit", 0, step_exit},
    {"pid", 0, step_pid},
    {"load-crash", 2, step_load_crash},
    {"crash", 2, step_crash},
    {"kill", 0, step_kill},
    {"instant", 1, step_instant},
    {"span", 3, step_span},
    {"text-span", 3, step_text_span},
};

static const struct step *find_step(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (strcmp(steps[i].name, name) == 0)
            return &steps[i];
    fprintf(stderr, "toy_jit: unknown step %s\n", name);
    exit(2);
}

static uint32_t register_span_schema(void)
{
    static const struct jitsight_field fields[] = {
        {"slot", JITSIGHT_FIELD_INTEGER}, {"ms", JITSIGHT_FIELD_UNSIGNED},
        {"share", JITSIGHT_FIELD_REAL},   {"is_hot", JITSIGHT_FIELD_BOOLEAN},
        {"note", JITSIGHT_FIELD_TEXT},
    };
    return jitsight_schema_register(&(struct jitsight_schema){
        .struct_size = sizeof(struct jitsight_schema),
        .name = "Spin",
        .fields = fields,
        .field_count = COUNT_OF(fields),
        .flags = JITSIGHT_SCHEMA_STORE_NAME,
    });
}

int main(int argc, char **argv)
{
    struct toy toy = {.next_step = argv + 1, .span_schema = register_span_schema()};
    toy.writable = map_memory(SLOT_COUNT * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, -1);
    toy.executable = toy.writable;
    jitsight_start(NULL);
    while (*toy.next_step) {
        const struct step *step = find_step(*toy.next_step);
        char **words = toy.next_step + 1;
        require(step->word_count <= argv + argc - words, "find the step's arguments");
        toy.next_step = words + step->word_count;
        step->run(&toy, words);
    }
    jitsight_stop();
    return 0;
}
