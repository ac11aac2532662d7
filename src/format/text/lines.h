// The lines of a mapped text file, without a byte-order mark or their LF, CRLF or CR.
#pragma once

#include "format/source.h"
#include "format/text/scan.h"

// Set `file`; the rest starts as zeros. Pages that were read are given back.
struct line_reader {
    const struct mapped_file *file;
    size_t position, released;
    uint64_t number; // of the latest line, from 1
    char terminator;
    bool is_cut; // it has no line end
    uint64_t fault_count;
};

bool next_line(struct line_reader *lines, struct piece *ret);
// Warns of the latest line. Past the first few, `finish_line_warnings` tells only how many.
void warn_of_line(struct line_reader *lines, const struct source *source, const char *what);
void finish_line_warnings(const struct line_reader *lines, const struct source *source);
