// Reading a process's memory: our own, and a child's.
#include "testing.h"

#include "event/clock.h"
#include "os/remote_memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile uint64_t word = 1;

TEST(reads_equal_the_memory_up_to_its_end)
{
    const size_t page = 1 << 16, size = 2 * page; // of any machine
    uint8_t *bytes = mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    uint64_t seed = 1, start = (uintptr_t)bytes;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_word(&seed) | 1;
    struct remote_memory *memory = remote_memory_open((uint32_t)getpid());
    munmap(bytes + size, page);
    for (int i = 0; i < 500; i++) {
        uint8_t copy[3000], zeros[sizeof copy] = {0};
        size_t offset = random_below(&seed, size), count = random_below(&seed, sizeof copy);
        bool fits = offset + count <= size;
        assert_int_equal(remote_memory_read(memory, start + offset, copy, count), fits);
        assert_memory_equal(copy, fits ? bytes + offset : zeros, count);
    }
    char text[64];
    assert_false(remote_memory_read_text(memory, start + size - 3, text, sizeof text));
    memcpy(bytes + size - 3, "ab", 3);
    remote_memory_refresh(memory, monotonic_now_ns());
    assert_true(remote_memory_read_text(memory, start + size - 3, text, sizeof text));
    assert_string_equal(text, "ab");
    assert_false(remote_memory_read_text(memory, start + size - 3, text, 2));
    assert_int_equal(remote_u64(memory, UINT64_MAX - 3), 0);
    remote_memory_close(memory);
    munmap(bytes, size);
}

TEST(the_cache_holds_until_a_later_time_is_asked_for)
{
    struct remote_memory *memory = remote_memory_open((uint32_t)getpid());
    uint64_t begun_ns = remote_memory_refresh(memory, monotonic_now_ns());
    assert_int_equal(remote_u64(memory, (uintptr_t)&word), 1);
    word = 2;
    assert_int_equal(remote_memory_refresh(memory, begun_ns), begun_ns);
    assert_int_equal(remote_u64(memory, (uintptr_t)&word), 1);
    assert_true(remote_memory_refresh(memory, begun_ns + 1) > begun_ns);
    assert_int_equal(remote_u64(memory, (uintptr_t)&word), 2);
    remote_memory_close(memory);
}

TEST(a_program_that_has_ended_is_gone)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    word = 3;
    pid_t child = fork();
    if (!child) {
        close(ends[1]);
        _exit((int)read(ends[0], &(char){0}, 1));
    }
    struct remote_memory *memory = remote_memory_open((uint32_t)child);
    remote_memory_refresh(memory, monotonic_now_ns());
    assert_false(remote_memory_is_gone(memory));
    assert_int_equal(remote_u64(memory, (uintptr_t)&word), 3);
    close(ends[1]);
    close(ends[0]);
    waitpid(child, NULL, 0);
    remote_memory_refresh(memory, monotonic_now_ns());
    assert_true(remote_memory_is_gone(memory));
    assert_int_equal(remote_u64(memory, (uintptr_t)&word), 0);
    remote_memory_close(memory);
}

TEST(a_renewed_cache_has_what_is_there_now)
{
    const size_t page = 1 << 16;
    uint8_t *bytes = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    struct remote_memory *memory = remote_memory_open((uint32_t)getpid());
    for (uint8_t round = 1; round <= 4; round++) {
        for (size_t i = 0; i < 3; i++)
            if (i != 1 || round < 3)
                bytes[i * page] = round;
        if (round == 3)
            mprotect(bytes + page, page, PROT_NONE);
        remote_memory_renew(memory);
        for (size_t i = 0; i < 3; i++)
            assert_int_equal(remote_u8(memory, (uintptr_t)bytes + i * page),
                             i != 1 || round < 3 ? round : 0);
    }
    remote_memory_close(memory);
    munmap(bytes, 3 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_equal_the_memory_up_to_its_end),
        cmocka_unit_test(the_cache_holds_until_a_later_time_is_asked_for),
        cmocka_unit_test(a_renewed_cache_has_what_is_there_now),
        cmocka_unit_test(a_program_that_has_ended_is_gone),
    };
    // Under qemu-user the kernel knows a process by other addresses, and lacks the call.
    if (!remote_read_all(getpid(), (uintptr_t)&word, &(uint64_t){0}, sizeof word) &&
        errno == ENOSYS)
        return puts("skipped: this system has no process_vm_readv") < 0;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
