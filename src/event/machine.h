// What identifies a processor and a binary. The numbers are stored in recordings.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum architecture { ARCH_UNKNOWN, ARCH_X86_64, ARCH_X86, ARCH_AARCH64, ARCH_ARM, ARCH_COUNT };

enum architecture architecture_of_host(void);
enum architecture architecture_from_name(const char *uname_machine);
enum architecture architecture_from_elf(uint32_t e_machine);
const char *architecture_name(enum architecture architecture); // As `uname -m` spells it.

enum { BUILD_ID_MAX_BYTES = 20, BUILD_ID_TEXT_BYTES = 2 * BUILD_ID_MAX_BYTES + 1 };

// Longer ids are cut, as perf cuts them. Unused bytes are zero.
struct build_id {
    uint8_t size; // 0: none
    uint8_t bytes[BUILD_ID_MAX_BYTES];
};

struct build_id build_id_from(const void *bytes, uint64_t size);
// Old perf pads short ids with zeros and tells no length, so lengths are not compared.
bool build_id_equal(const struct build_id *a, const struct build_id *b);
const char *build_id_text(const struct build_id *id, char ret[BUILD_ID_TEXT_BYTES]);
