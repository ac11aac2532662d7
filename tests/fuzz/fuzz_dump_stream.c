// What gathers a runtime's dump into records, inside the profiled process. Whatever it is given,
// and in whatever pieces, it must give the same bytes back.
#include "fuzz.h"

#include "base/buffer.h"
#include "preload/dump_records.h"

void fuzz_dump_stream(struct cursor input)
{
    struct dump_records records = {0};
    CLEANUP(buffer_free) struct buffer written = {0};
    while (cursor_left(&input)) {
        size_t size = MIN(input.data[input.pos] + (size_t)1, cursor_left(&input));
        dump_records_add(&records, cursor_take(&input, size), size);
        for (size_t ready; (ready = dump_records_ready(&records));) {
            buffer_bytes(&written, records.pending, ready);
            dump_records_drop(&records, ready);
        }
    }
    buffer_bytes(&written, records.pending, records.size);
    free(records.pending);
    if (written.count != input.end ||
        (input.end && memcmp(written.items, input.data, input.end) != 0))
        abort();
}
