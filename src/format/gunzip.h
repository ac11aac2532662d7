// Gzipped inputs. They are unpacked into a nameless temporary file, so memory stays bounded.
#pragma once

#include "format/source.h"

bool is_gzip(const struct mapped_file *file);
// Replaces the source's file by its content. If `is_wanted` refuses the first megabytes of that,
// the rest is left packed.
bool gunzip_source(struct source *source, bool (*is_wanted)(const struct mapped_file *start),
                   struct error *err);
