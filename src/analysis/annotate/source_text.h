// Lines of source files, where those are on this machine. The paths come from a profile, which may
// name any file: think before putting the text into something that the user will pass on.
#pragma once

#include "profile/profile.h"

struct source_texts;

// `roots` are folders to look in before the path itself; each may be NULL. All is borrowed. A file
// that has changed since the recording is warned of.
struct source_texts *source_texts_create(const struct profile *profile, const char *const *roots,
                                         size_t root_count, struct warnings *warnings);
void source_texts_destroy(struct source_texts *texts);

// The line without its indentation, cut short if it is very long. NULL if there is no such file or
// line. It lives as long as `texts`. One thread at a time.
const char *source_line(struct source_texts *texts, const char *path, uint32_t line);
// How many columns of indentation `source_line` leaves out.
unsigned source_indent(struct source_texts *texts, const char *path, uint32_t line);
