#include "fuzz_heap.h"

#include "../unit/fake_php.h"

void fuzz_php(struct cursor input, struct warnings *warnings)
{
    (void)warnings;
    const struct php_layout *layout = php_layouts;
    for (uint8_t later = cursor_u8(&input) % 8; later && layout[1].series; later--)
        layout++;
    fuzz_fake_process(fake_php_create(layout, cursor_u8(&input) % 2 ? "cli" : "fpm-fcgi").process,
                      input);
}
