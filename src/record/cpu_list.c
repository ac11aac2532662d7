#include "record/cpu_list.h"

#include "base/file.h"

#include <ctype.h>

enum { MAX_CPU = 1 << 16 };

static bool take_cpu(const char **text, unsigned long *ret)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *ret = strtoul(*text, &end, 10);
    *text = end;
    return *ret < MAX_CPU;
}

bool cpu_list_parse(const char *text, u32_vec *ret)
{
    for (bool is_first = true; *text && *text != '\n'; is_first = false) {
        unsigned long first, last;
        if ((!is_first && *text++ != ',') || !take_cpu(&text, &first))
            return false;
        last = first;
        if (*text == '-') {
            text++;
            if (!take_cpu(&text, &last) || last < first)
                return false;
        }
        for (unsigned long cpu = first; cpu <= last; cpu++)
            vec_push(ret, (uint32_t)cpu);
    }
    return true;
}

bool cpu_list_read(const char *path, u32_vec *ret, struct error *err)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_file(path, MAX_CPU * 8, &text, err))
        return false;
    return cpu_list_parse(buffer_text(&text), ret) ||
           fail(err, ERR_MALFORMED, "%s: is no list of CPUs", path);
}
