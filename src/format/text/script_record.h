// The PERF_RECORD_ lines of `perf script`, and the comments of its --header.
#pragma once

#include "event/log.h"
#include "format/text/scan.h"

// `text` is what follows "PERF_RECORD_". Kinds that tell us nothing are skipped. False if damaged.
bool parse_record_line(struct piece text, uint64_t time_ns, struct event_log *log);
void parse_comment_line(struct piece line, struct event_log *log);
