// The input is words that end in a zero. They serve as a runtime's arguments, as its environment,
// and as a Java method's class, name, descriptor and source.
#include "fuzz.h"

#include "agent/java_names.h"
#include "base/vec.h"
#include "fuzz_switches.h"

void fuzz_in_process(struct cursor input, struct warnings *warnings)
{
    (void)warnings;
    VEC(char *) words = {0};
    // Each is a copy of the exact size, so that a read past its end shows.
    do {
        vec_push(&words, xstrndup((const char *)input.data + input.pos, cursor_left(&input)));
    } while (cursor_take(&input, strlen(vec_last(&words)) + 1));
    if (words.count >= 4) {
        free(java_method_name(words.items[0], words.items[1], words.items[2]));
        free(java_source_path(words.items[0], words.items[3]));
    }
    vec_push(&words, NULL);
    ask_for_switches(words.items);
    vec_each (word, &words)
        free(*word);
    vec_free(&words);
}
