// Usage: self_profile CASE METHOD
// Records itself into self.data through jitsight/sampler.h, and prints what the library said.
#undef NDEBUG
#include <jitsight/jit.h>
#include <jitsight/sampler.h>

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Names that the library has inside too.
int xmalloc, out_of_memory, recorder_start;

static void print_message(void *context, const char *text)
{
    printf("%s: %s\n", (const char *)context, text);
}

static struct jitsight_sampler_options options = {.struct_size = sizeof options,
                                                  .path = "self.data",
                                                  .on_message = print_message,
                                                  .context = "said"};

static struct jitsight_sampler *start(void)
{
    struct jitsight_sampler *sampler;
    errno = EDOM;
    int error = jitsight_sampler_start(&options, &sampler);
    assert(!error && errno == EDOM);
    return sampler;
}

static void stop(struct jitsight_sampler *sampler)
{
    int error = jitsight_sampler_stop(sampler);
    assert(!error);
}

static void repeat(void (*work)(void), long ms)
{
    struct timespec begin, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
    do {
        work();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - begin.tv_sec) * 1000 + (now.tv_nsec - begin.tv_nsec) / 1000000 < ms);
}

#define WORK(name)                                                                                 \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        for (volatile int i = 0; i < 100000 + __LINE__;)                                           \
            i = i + 1;                                                                             \
    }
WORK(unrecorded)
WORK(in_main)
WORK(in_early_thread)
WORK(in_late_thread)

static void (*generate(const char *name))(void)
{
#if defined(__x86_64__)
    // push %rbp; mov %rsp,%rbp; mov $0x100000,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xb9, 0,    0,   0x10,
                                         0,    0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3};
#elif defined(__aarch64__)
    // stp fp,lr,[sp,#-16]!; mov fp,sp; mov x0,#0x100000; 1: subs x0,x0,#1; b.ne 1b; ldp; ret
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd2a00200, 0xf1000400,
                                    0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    jitsight_start(&(struct jitsight_options){sizeof(struct jitsight_options), "."});
    jitsight_code_load(
        &(struct jitsight_code){sizeof(struct jitsight_code), name, page, sizeof code});
    return (void (*)(void))page;
}

static pthread_barrier_t has_started;

static void *run_early(void *unused)
{
    pthread_barrier_wait(&has_started);
    repeat(in_early_thread, 150);
    return unused;
}

static void *run_late(void *unused)
{
    repeat(in_late_thread, 200);
    return unused;
}

static void whole(void)
{
    pthread_t early, late;
    pthread_barrier_init(&has_started, NULL, 2);
    pthread_create(&early, NULL, run_early, NULL);
    void (*old_code)(void) = generate("generated_before");
    repeat(unrecorded, 20);

    struct jitsight_sampler *sampler = start();
    printf("method %u\n", jitsight_sampler_method_used(sampler));
    fflush(stdout);
    pthread_barrier_wait(&has_started);
    pthread_create(&late, NULL, run_late, NULL);
    repeat(old_code, 150);
    repeat(generate("generated_during"), 150);
    if (fork() == 0) {
        repeat(unrecorded, 50);
        _exit(jitsight_sampler_stop(sampler));
    }
    int status;
    wait(&status);
    assert(WEXITSTATUS(status) == ECHILD);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
    stop(sampler);
    repeat(unrecorded, 20);
}

static void named(void)
{
    struct jitsight_sampler *sampler = start();
    repeat(generate(getenv("CODE_NAME")), 100);
    stop(sampler);
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals = signals + 1;
}

static int free_descriptor(void)
{
    int fd = dup(STDOUT_FILENO);
    close(fd);
    return fd;
}

static void twice(void)
{
    signal(SIGURG, count_signal);
    int fd = free_descriptor();
    for (int i = 0; i < 2; i++) {
        struct jitsight_sampler *sampler = start();
        repeat(i ? generate("generated_during") : in_main, 150);
        jitsight_mark_instant(JITSIGHT_SCHEMA_GENERIC, "last moment", "test", NULL);
        raise(SIGURG);
        stop(sampler);
        assert(i || fd == free_descriptor());
    }
    assert(signals == 2);
}

static void blocked(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    struct jitsight_sampler *sampler = start();
    repeat(in_main, 100);
    stop(sampler);
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);
}

static void expect(int error, const void *given)
{
    struct jitsight_sampler *sampler;
    int result = jitsight_sampler_start(given, &sampler);
    assert(result == error && !sampler == !!error);
    stop(sampler);
}

static void wrong_calls(void)
{
    struct {
        struct jitsight_sampler_options known;
        long added;
    } newer = {options, 1};
    newer.known.struct_size = sizeof newer;
    expect(EINVAL, &newer);
    newer.added = 0;
    expect(0, &newer);
    newer.known.method = 3;
    expect(EINVAL, &newer);
    newer.known.struct_size = offsetof(struct jitsight_sampler_options, method);
    expect(0, &newer);
    newer.known.path = "absent/self.data";
    expect(ENOENT, &newer);
    newer.known.struct_size = 0;
    expect(EINVAL, &newer);
    expect(0, NULL);

    struct jitsight_sampler *first = start();
    options.path = "second.data";
    expect(EBUSY, &options);
    stop(first);
}

static void full_disk(void)
{
    struct jitsight_sampler *sampler = start();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, 1});
    repeat(in_main, 100);
    int error = jitsight_sampler_stop(sampler);
    assert(error == EFBIG);
}

static _Atomic int is_memory_gone;

#ifdef WITH_FAILING_MEMORY
extern void *__libc_calloc(size_t count, size_t size);
void *calloc(size_t count, size_t size)
{
    return is_memory_gone ? NULL : __libc_calloc(count, size);
}
#endif

static void no_memory(void)
{
    struct jitsight_sampler *sampler = start();
    is_memory_gone = 1;
    repeat(in_main, 50);
    int error = jitsight_sampler_stop(sampler);
    assert(error == ENOMEM);
}

int main(int count, char **arguments)
{
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(whole),     CASE(twice),     CASE(blocked), CASE(wrong_calls),
                 CASE(full_disk), CASE(no_memory), CASE(named)};
    for (size_t i = 0; count == 3 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(arguments[1], cases[i].name) == 0) {
            options.method = (uint32_t)strtoul(arguments[2], NULL, 10);
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
