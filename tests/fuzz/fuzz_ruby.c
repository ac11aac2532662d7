#include "fuzz_heap.h"

#include "../unit/fake_ruby.h"

void fuzz_ruby(struct cursor input, struct warnings *warnings)
{
    (void)warnings;
    const struct ruby_layout *layout = ruby_layouts;
    for (uint8_t later = cursor_u8(&input) % 8; later && layout[1].series; later--)
        layout++;
    fuzz_fake_process(fake_ruby_create(layout).process, input);
}
