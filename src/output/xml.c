#include "output/xml.h"

#include "base/text.h"

#include <inttypes.h>

void put_xml(struct buffer *out, const char *text, size_t max_characters)
{
    CLEANUP(buffer_free) struct buffer escaped = {0};
    escape_text(&escaped, text);
    const char *at = buffer_text(&escaped);
    for (size_t count = 0; *at && count < max_characters; count++) {
        uint32_t code = 0;
        size_t length = utf8_decode(at, &code);
        if (code == '<' || code == '>' || code == '&')
            buffer_format(out, "&#%" PRIu32 ";", code);
        else if (!length || code == 0xfffe || code == 0xffff)
            buffer_append(out, "\xef\xbf\xbd");
        else
            buffer_bytes(out, at, length);
        at += MAX(length, 1);
    }
    buffer_append(out, *at ? "…" : "");
}
