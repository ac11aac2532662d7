// Which file of one profile is which of another, when the tree may have moved to another folder.
#pragma once

#include "base/string_pool.h"

// For each of `base`, by id, the id of its counterpart in `next`, or NO_ID. The caller frees it.
uint32_t *pair_paths(const struct string_pool *base, const struct string_pool *next);
