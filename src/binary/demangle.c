#include "binary/demangle.h"

#include "base/buffer.h"
#include "base/text.h"

// Keeps out the rest of libiberty, which has an xmalloc of its own.
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

#include <ctype.h>
#include <pthread.h>
#include <setjmp.h>
#include <time.h>

enum {
    // libiberty works on the stack, in proportion to a name's length, and so refuses C++ names
    // beyond this. Longer ones get a thread with a stack to match.
    MAX_ORDINARY_BYTES = DEMANGLE_RECURSION_LIMIT / 2,
    MAX_MANGLED_BYTES = 64 * 1024,
    STACK_BYTES_PER_BYTE = 1024,
    BASE_STACK_BYTES = 4 << 20,
    // Back references let a short name expand to gigabytes.
    MAX_DEMANGLED_BYTES = 256 * 1024,
    MAX_HARMLESS_REFERENCES = 12,
    // Of CPU time. A real name takes a hundredth of this, and a file may hold many that are not.
    BASE_PATIENCE_MS = 40,
    BYTES_PER_PATIENT_MS = 64,
    POLL_NS = 20 * 1000 * 1000,
};

typedef int decoder(const char *mangled, int options, demangle_callbackref take, void *context);

struct decoding {
    decoder *decode;
    const char *mangled;
    int options;
    struct buffer text;
    bool succeeded;
    jmp_buf give_up;
};

static void take_piece(const char *piece, size_t size, void *context)
{
    struct decoding *decoding = context;
    if (decoding->text.count + size > MAX_DEMANGLED_BYTES)
        longjmp(decoding->give_up, 1);
    buffer_bytes(&decoding->text, piece, size);
}

static void *run_decoder(void *context)
{
    struct decoding *decoding = context;
    if (setjmp(decoding->give_up) == 0)
        decoding->succeeded =
            decoding->decode(decoding->mangled, decoding->options, take_piece, decoding);
    return NULL;
}

// The decoder takes no lock and no heap memory, so it may be stopped anywhere.
static void *run_stoppable_decoder(void *context)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    return run_decoder(context);
}

static bool has_spent_its_time(pthread_t thread, size_t length)
{
    clockid_t clock;
    struct timespec spent;
    return pthread_getcpuclockid(thread, &clock) == 0 && clock_gettime(clock, &spent) == 0 &&
           (size_t)(spent.tv_sec * 1000 + spent.tv_nsec / 1000000) >=
               BASE_PATIENCE_MS + length / BYTES_PER_PATIENT_MS;
}

static void run_guarded(struct decoding *decoding, size_t length)
{
    decoding->options |= DMGL_NO_RECURSE_LIMIT;
    vec_reserve(&decoding->text, MAX_DEMANGLED_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    bool is_running = pthread_attr_setstacksize(
                          &attributes, BASE_STACK_BYTES + length * STACK_BYTES_PER_BYTE) == 0 &&
                      pthread_create(&thread, &attributes, run_stoppable_decoder, decoding) == 0;
    pthread_attr_destroy(&attributes);
    while (is_running) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += POLL_NS;
        deadline.tv_sec += deadline.tv_nsec / 1000000000;
        deadline.tv_nsec %= 1000000000;
        is_running = pthread_timedjoin_np(thread, NULL, &deadline) != 0;
        if (is_running && has_spent_its_time(thread, length))
            pthread_cancel(thread);
    }
}

// To expand a parameter pack, libiberty searches a type without printing, which back references
// can make take for ever.
static bool may_never_end(const char *mangled)
{
    size_t references = 0;
    for (const char *at = mangled; (at = strchr(at, 'S')); at++)
        references++;
    return references > MAX_HARMLESS_REFERENCES &&
           (strstr(mangled, "Dp") || strstr(mangled, "sp") || strstr(mangled, "sZ"));
}

// The decoded name followed by `tail`, or NULL.
static const char *decode(decoder *language, const char *mangled, int options, const char *tail,
                          struct arena *arena)
{
    struct decoding decoding = {.decode = language, .mangled = mangled, .options = options};
    size_t length = strlen(mangled);
    if (language == rust_demangle_callback ||
        (length <= MAX_ORDINARY_BYTES && !may_never_end(mangled)))
        run_decoder(&decoding);
    else if (length <= MAX_MANGLED_BYTES)
        run_guarded(&decoding, length);
    const char *result = NULL;
    if (decoding.succeeded && decoding.text.count) {
        buffer_append(&decoding.text, tail);
        result = arena_text(arena, (const char *)decoding.text.items, decoding.text.count);
    }
    buffer_free(&decoding.text);
    return result;
}

size_t length_before_clone_suffix(const char *symbol)
{
    static const struct {
        const char *mark;
        bool is_numbered;
    } marks[] = {
        {".cold", false},       {".localalias", false}, {".isra", true},  {".part", true},
        {".constprop", true},   {".lto_priv", true},    {".llvm", true},  {".__uniq", true},
        {".specialized", true}, {".__part", true},      {".clone", true}, {".warm", false},
    };
    for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));)
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            const char *rest = after_prefix(dot, marks[i].mark);
            if (rest && (marks[i].is_numbered ? *rest == '.' && isdigit((unsigned char)rest[1])
                                              : *rest == '.' || !*rest))
                return (size_t)(dot - symbol);
        }
    return strlen(symbol);
}

bool is_cold_part(const char *symbol)
{
    return strstr(symbol + length_before_clone_suffix(symbol), ".cold") != NULL;
}

struct demangled demangle(const char *symbol, struct arena *arena)
{
    bool may_be_mangled = starts_with(symbol, "_Z") || starts_with(symbol, "_R");
    if (!may_be_mangled && !strchr(symbol, '.'))
        return (struct demangled){symbol, symbol};

    const char *plt = ends_with(symbol, "@plt") ? "@plt" : "";
    AUTO_FREE char *whole = xstrndup(symbol, strlen(symbol) - strlen(plt));
    AUTO_FREE char *stem = xstrndup(whole, length_before_clone_suffix(whole));
    const char *suffixes = symbol + strlen(stem);
    if (!may_be_mangled) {
        AUTO_FREE char *name = xasprintf("%s%s", stem, plt);
        return (struct demangled){arena_text(arena, name, strlen(name)), symbol};
    }

    // Rust comes first, because its legacy names are valid C++ too.
    struct demangled result = {decode(rust_demangle_callback, stem, 0, plt, arena)};
    if (result.name) {
        result.full_name = decode(rust_demangle_callback, stem, DMGL_VERBOSE, suffixes, arena);
    } else {
        result.full_name =
            decode(cplus_demangle_v3_callback, whole, DMGL_PARAMS | DMGL_ANSI, plt, arena);
        // Without parameters libiberty stops at the name's end, and would accept any rest.
        if (result.full_name)
            result.name = decode(cplus_demangle_v3_callback, stem, DMGL_ANSI, plt, arena);
    }
    return result.name && result.full_name ? result : (struct demangled){symbol, symbol};
}
