#include "event/machine.h"

#include "base/memory.h"
#include "base/text.h"

#include <elf.h>
#include <stdio.h>

static const struct {
    const char *name;
    uint32_t e_machine;
} architectures[ARCH_COUNT] = {
    [ARCH_UNKNOWN] = {"unknown", EM_NONE}, [ARCH_X86_64] = {"x86_64", EM_X86_64},
    [ARCH_X86] = {"i686", EM_386},         [ARCH_AARCH64] = {"aarch64", EM_AARCH64},
    [ARCH_ARM] = {"armv7l", EM_ARM},
};

enum architecture architecture_of_host(void)
{
#if defined(__x86_64__)
    return ARCH_X86_64;
#elif defined(__i386__)
    return ARCH_X86;
#elif defined(__aarch64__)
    return ARCH_AARCH64;
#elif defined(__arm__)
    return ARCH_ARM;
#else
    return ARCH_UNKNOWN;
#endif
}

enum architecture architecture_from_name(const char *uname_machine)
{
    if (text_equal(uname_machine, "x86_64"))
        return ARCH_X86_64;
    if (text_equal(uname_machine, "aarch64") || text_equal(uname_machine, "arm64"))
        return ARCH_AARCH64;
    if (starts_with(uname_machine, "arm"))
        return ARCH_ARM;
    return ends_with(uname_machine, "86") ? ARCH_X86 : ARCH_UNKNOWN;
}

enum architecture architecture_from_elf(uint32_t e_machine)
{
    for (enum architecture architecture = 0; architecture < ARCH_COUNT; architecture++)
        if (architectures[architecture].e_machine == e_machine)
            return architecture;
    return ARCH_UNKNOWN;
}

const char *architecture_name(enum architecture architecture)
{
    return architectures[architecture].name;
}

struct build_id build_id_from(const void *bytes, uint64_t size)
{
    struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_MAX_BYTES)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

const char *build_id_text(const struct build_id *id, char ret[BUILD_ID_TEXT_BYTES])
{
    ret[0] = '\0';
    for (size_t i = 0; i < id->size; i++)
        snprintf(ret + 2 * i, 3, "%02x", id->bytes[i]);
    return ret;
}
