// The arrows that join jumps to their targets in a listing.
#pragma once

#include "analysis/annotate/annotate.h"

struct jump_arrows {
    const struct compilation *compilation;
    uint8_t *cells; // for each instruction, one for each lane and one for the arrow's head
    size_t lanes_used;
};

// Draws the jumps of which both ends are shown, shortest first, for as long as there is room.
void jump_arrows_init(struct jump_arrows *arrows, const struct compilation *compilation,
                      const bool *is_shown);
void jump_arrows_free(struct jump_arrows *arrows);

// Each replaces `text` with a gutter of the same width: that of an instruction, or that of a line
// which comes just above it.
const char *arrows_at(const struct jump_arrows *arrows, size_t row, struct buffer *text);
const char *arrows_above(const struct jump_arrows *arrows, size_t row, struct buffer *text);
