// Code that is hard to name. Usage: awkward_code remapped|half-written|merged
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE_BYTES = 64 * 1024, CODE_BYTES = 256, ALL_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC };

// Alone on its pages, and it calls nothing, so that it runs wherever it is copied.
__attribute__((noinline, aligned(PAGE_BYTES), section("own_page"))) static void busy(void)
{
    for (volatile int i = 0; i < 500000; i++) {
    }
}
__asm__(".pushsection own_page, \"ax\"\n.subsection 1\n.balign 65536\n.popsection");

static void spin(void (*volatile function)(void), int ms)
{
    for (clock_t end = clock() + (clock_t)ms * 1000; clock() < end;)
        function();
}

// As huge-page remappers do: the program's own text becomes anonymous memory.
static int run_remapped(void)
{
    static char saved[CODE_BYTES];
    memcpy(saved, (void *)busy, CODE_BYTES);
    char *page =
        mmap((void *)busy, PAGE_BYTES, ALL_ACCESS, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(page, saved, CODE_BYTES);
    __builtin___clear_cache(page, page + CODE_BYTES);
    spin(busy, 200);
    return 0;
}

struct dump {
    uint32_t header[10], id, size;
    uint64_t time, task, vma, address, code_size, index;
    char name[8], code[CODE_BYTES];
};

// Copies `busy` to the first of two pages, of which only that one is executable.
static struct dump generate(void)
{
    char *code = mmap(NULL, 2 * (size_t)PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(code, PAGE_BYTES, ALL_ACCESS);
    memcpy(code, (void *)busy, CODE_BYTES);
    __builtin___clear_cache(code, code + CODE_BYTES);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (struct dump){.header = {0x4A695444, 1, 40},
                         .size = sizeof(struct dump) - 40,
                         .time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
                         .address = (uintptr_t)code,
                         .code_size = CODE_BYTES,
                         .name = "patient"};
}

// Like most runtimes, it takes a file that is there already.
static int begin_dump(const struct dump *dump, size_t size)
{
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", (int)getpid());
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED ||
        write(fd, dump, size) != (ssize_t)size)
        _exit(1);
    return fd;
}

static void run_generated(const struct dump *dump, int ms)
{
    spin((void (*)(void))(uintptr_t)dump->address, ms);
}

// The second half of the load record comes long after the code has run.
static int run_half_written(void)
{
    const ssize_t half = 80, rest = (ssize_t)sizeof(struct dump) - half;
    struct dump dump = generate();
    int fd = begin_dump(&dump, half);
    run_generated(&dump, 300);
    sleep(1);
    return write(fd, (char *)&dump + half, rest) != rest;
}

// The kernel tells of the next page as one mapping, which begins at the living code.
static int run_merged(void)
{
    struct dump dump = generate();
    begin_dump(&dump, sizeof dump);
    run_generated(&dump, 100);
    int result = mprotect((char *)(uintptr_t)dump.address + PAGE_BYTES, PAGE_BYTES, ALL_ACCESS);
    run_generated(&dump, 100);
    return result != 0;
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    return strcmp(way, "remapped") == 0 ? run_remapped()
           : strcmp(way, "merged") == 0 ? run_merged()
                                        : run_half_written();
}
