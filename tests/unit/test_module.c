#include "testing.h"

#include "base/file.h"
#include "binary/dwarf/range_index.h"
#include "binary/module_private.h"
#include "binary/stored/symbols.h"

#include <unistd.h>

enum { SPAN = 400 };

// The rule, spelled out: the latest start wins, and at one start the largest size.
static const struct listed_symbol *covering(const struct listed_symbol *symbols, size_t count,
                                            uint64_t svma)
{
    const struct listed_symbol *best = NULL;
    for (const struct listed_symbol *s = symbols; s < symbols + count; s++)
        if (svma - s->address < s->size && (!best || s->address > best->address ||
                                            (s->address == best->address && s->size > best->size)))
            best = s;
    return best;
}

TEST(symbol_table_agrees_with_a_search)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct listed_symbol symbols[80];
        size_t count = random_below(&seed, COUNT_OF(symbols));
        for (size_t i = 0; i < count; i++)
            symbols[i] = (struct listed_symbol){random_below(&seed, SPAN),
                                                random_below(&seed, i % 8 ? 6 : 90), "f"};
        CLEANUP(symbol_table_free) struct symbol_table table = {0};
        symbol_table_of_listing(&(struct symbol_listing){.symbols = symbols, .symbol_count = count},
                                &table);
        for (uint64_t svma = 0; svma < 2 * (uint64_t)SPAN; svma++) {
            const struct listed_symbol *expected = covering(symbols, count, svma);
            struct symbol found = {0};
            assert_int_equal(symbol_table_find(&table, svma, &found), expected != NULL);
            assert_int_equal(found.svma, expected ? expected->address : 0);
            assert_int_equal(found.size, expected ? expected->size : 0);
        }
    }
}

TEST(range_index_agrees_with_a_search)
{
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        uint64_t starts[80], ends[80];
        uint32_t count = (uint32_t)random_below(&seed, COUNT_OF(starts));
        AUTO_VEC range_index index = {0};
        for (uint32_t i = 0; i < count; i++) {
            starts[i] = random_below(&seed, SPAN);
            ends[i] = starts[i] + random_below(&seed, i % 8 ? 6 : 90);
            range_index_add(&index, starts[i], ends[i], i);
        }
        range_index_finish(&index);
        for (uint64_t address = 0; address < SPAN; address++) {
            uint32_t best = NO_ID;
            for (uint32_t i = 0; i < count; i++)
                if (starts[i] <= address && address < ends[i] &&
                    (best == NO_ID || starts[i] >= starts[best]))
                    best = i;
            assert_int_equal(range_index_find(&index, address), best);
        }
    }
}

static struct kallsyms *kallsyms_of(const char *text, const struct module_identity *kernel,
                                    bool is_live)
{
    AUTO_FREE char *path = xasprintf("%s/jitsight-kallsyms-XXXXXX", temporary_directory());
    AUTO_CLOSE int fd = mkstemp(path);
    assert_true(write_all(fd, text, strlen(text)));
    struct kallsyms *kallsyms = kallsyms_read(path, kernel, is_live);
    unlink(path);
    return kallsyms;
}

static const char *kernel_name(struct kallsyms *kallsyms, const struct module_identity *owner,
                               uint64_t address)
{
    struct symbol symbol;
    return kallsyms_find(kallsyms, owner, address, &symbol) == GAP_NONE ? symbol.name : "";
}

TEST(kallsyms_names_only_what_it_can_place)
{
    static const char text[] = "0000000000000000 A fixed_percpu_data\n"
                               "0000000001000000 T _text\n"
                               "0000000001000000 t __startup\n"
                               "0000000001000100 T schedule\n"
                               "0000000001000200 T _etext\n"
                               "0000000001000300 D jiffies\n"
                               "0000000009000100 t hda_last\t[snd_hda]\n"
                               "0000000009000000 t hda_probe\t[snd_hda]\n"
                               "000000000a000000 t bpf_prog_1\t[bpf]\n"
                               "half a li";
    struct module_identity kernel = {MODULE_KERNEL, "", .anchor_symbol = "_text",
                                     .anchor_address = 0x1000000};
    struct module_identity sound = {MODULE_KERNEL_EXTENSION, "/lib/modules/snd-hda.ko.xz"};
    struct module_identity other = {MODULE_KERNEL_EXTENSION, "[snd]"};
    struct kallsyms *same_boot = kallsyms_of(text, &kernel, false);
    assert_string_equal(kernel_name(same_boot, &kernel, 0x1000001), "__startup");
    assert_string_equal(kernel_name(same_boot, &kernel, 0x10001ff), "schedule");
    assert_string_equal(kernel_name(same_boot, &kernel, 0x1000200), "");
    assert_string_equal(kernel_name(same_boot, &kernel, 0x1000300), "");
    assert_string_equal(kernel_name(same_boot, &kernel, 0xa000000), "");
    assert_string_equal(kernel_name(same_boot, &sound, 0x9000010), "hda_probe");
    assert_string_equal(kernel_name(same_boot, &sound, 0x9000110), "hda_last");
    assert_string_equal(kernel_name(same_boot, &sound, 0x9001000), "");
    assert_string_equal(kernel_name(same_boot, &other, 0x9000010), "");
    kallsyms_close(same_boot);

    kernel.anchor_address = 0x3000000;
    struct kallsyms *other_boot = kallsyms_of(text, &kernel, false);
    assert_string_equal(kernel_name(other_boot, &kernel, 0x3000100), "schedule");
    assert_string_equal(kernel_name(other_boot, &sound, 0xb000010), "");
    kallsyms_close(other_boot);

    assert_null(kallsyms_of("0000000000000000 T _text\n", &kernel, true));
    kernel.anchor_address = 0;
    assert_null(kallsyms_of(text, &kernel, false));
}

TEST(a_long_kallsyms_gives_each_function_its_name_and_size)
{
    enum { COUNT = 5000, START = 0x1000000, STEP = 0x100, PADDING = 0x10 };
    CLEANUP(buffer_free) struct buffer text = {0};
    for (unsigned i = 0, at = START; i < COUNT; i++, at += STEP)
        buffer_format(&text, "%016x t __pfx_f%u\n%016x T f%u\n%016x t $x\n%016x t __alias\n",
                      at - PADDING, i, at, i, at, at);
    buffer_format(&text, "%016x T _etext\n0000000000001000 t below\t[low]\n", START + COUNT * STEP);
    struct module_identity kernel = {MODULE_KERNEL, ""};
    struct kallsyms *kallsyms = kallsyms_of(buffer_text(&text), &kernel, true);
    for (unsigned i = 0; i < COUNT; i++) {
        AUTO_FREE char *name = xasprintf("f%u", i);
        struct symbol symbol;
        assert_int_equal(kallsyms_find(kallsyms, &kernel, START + i * STEP + i % STEP, &symbol),
                         GAP_NONE);
        assert_string_equal(symbol.name, name);
        assert_int_equal(symbol.svma, START + i * STEP);
        assert_int_equal(symbol.size, STEP);
    }
    assert_string_equal(kernel_name(kallsyms, &kernel, START - 1), "");
    assert_string_equal(kernel_name(kallsyms, &kernel, 0x1000), "below");
    kallsyms_close(kallsyms);
}

static struct module_set *empty_set(void)
{
    return module_set_create(&(struct module_search){0}, NULL);
}

TEST(a_listing_serves_a_module_without_a_file)
{
    const struct listed_symbol symbols[] = {{0x5000, 0x10, "first"}, {0x5020, 0x10, "puts@plt"}};
    const struct symbol_listing listing = {"/absent/lib.so", 0x5000,           0x1000, true,
                                           symbols,          COUNT_OF(symbols)};
    struct module_set *set = empty_set();
    module_set_add_listing(set, &listing);
    struct module *module = module_set_get(set, &(struct module_identity){.path = listing.path});
    struct native_place place;
    module_resolve(module, 0x1024, false, NULL, &place);
    assert_string_equal(place.symbol.name, "puts@plt");
    assert_int_equal(place.svma, 0x5024);
    module_resolve(module, 0x1010, false, NULL, &place);
    assert_int_not_equal(place.gap, GAP_NONE);
    module_set_destroy(set);
}

// Written by hand from docs/file-format.md. Recordings must open for ever, so this never changes.
static const char first_version[] = "\1\0\0/absent\0\2\xab\xcd\0\0\0\0" // identity
                                    "\1\x10outer\0inner\0x.c\0"         // strings
                                    "\x63\3new"                         // of a later version
                                    "\2\x17\2\2\xab\xcd\0\0\1\1\0\x40\x30\1\1.text\0\x50\x20\7\7"
                                    "\3\4\1\x50\4\0"                      // symbols
                                    "\4\x0c\0\1\3\x09\3\x08\1\2\3\3\3\2"  // frames
                                    "\5\x08\x12\0\2\1\2\x0e\3\x60"        // places
                                    "\6\x0a\1\x90\x90\x90\xc3\2\0\1\2\2"; // functions

static struct module *module_of_first_version(struct module_set *set)
{
    return module_set_get(
        set, &(struct module_identity){.path = "/absent", .build_id = {2, {0xab, 0xcd}}});
}

TEST(the_first_version_of_facts_opens)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct module_set *set = empty_set();
    struct error err;
    assert_true(stored_symbols_load(
        set, (struct stored_symbols){(const uint8_t *)first_version, sizeof first_version - 1},
        &err));
    struct module *module = module_of_first_version(set);
    struct native_place place, gap;
    module_resolve(module, 0x12, true, &arena, &place);
    assert_int_equal(place.svma, 0x52);
    assert_int_equal(place.frame_count, 2);
    assert_string_equal(place.symbol.name, "outer");
    assert_string_equal(place.frames[0].symbol, "inner");
    assert_int_equal(place.frames[1].line, 9);
    module_resolve(module, 0x20, true, &arena, &gap);
    assert_int_equal(gap.gap, GAP_NO_SYMBOL);
    struct function_code code;
    assert_true(module_function_code(module, &place.symbol, &arena, &code));
    assert_memory_equal(code.bytes, "\x90\x90\x90\xc3", 4);
    assert_int_equal(code.ranges[1].svma, 0x52);
    assert_int_equal(module_layout(module)->architecture, ARCH_X86_64);
    assert_string_equal(module_layout(module)->sections[0].name, ".text");
    assert_false(module->file.was_sought);
    module_set_destroy(set);
}

static void check_answers(struct module *module)
{
    CLEANUP(arena_free) struct arena arena = {0};
    for (uint64_t offset = 0x10; offset < 0x22; offset++) {
        struct native_place place;
        struct function_code code = {0};
        module_resolve(module, offset, true, &arena, &place);
        if (place.gap != GAP_NONE)
            continue;
        assert_non_null(place.symbol.name);
        assert_true(place.svma - place.symbol.svma < place.symbol.size);
        for (uint32_t i = 0; i < place.frame_count; i++)
            assert_non_null(place.frames[i].symbol);
        module_function_code(module, &place.symbol, &arena, &code);
        for (size_t i = 0; i < code.range_count; i++)
            assert_true(code.ranges[i].svma - place.symbol.svma < place.symbol.size);
    }
}

TEST(damaged_facts_are_refused_or_stay_consistent)
{
    uint64_t seed = 3;
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size =
            round % 4 ? sizeof first_version - 1 : 1 + random_below(&seed, sizeof first_version);
        AUTO_FREE uint8_t *bytes = memcpy(xmalloc(size), first_version, size);
        for (int i = 0; i < round % 3; i++)
            bytes[random_below(&seed, size)] = (uint8_t)random_below(&seed, round % 2 ? 8 : 256);
        struct module_set *set = empty_set();
        struct error err;
        refused += !stored_symbols_load(set, (struct stored_symbols){bytes, size}, &err);
        check_answers(module_of_first_version(set));
        module_set_destroy(set);
    }
    assert_in_range(refused, 2000, 18000);
}

// If they did wait, this would never end.
TEST(holding_and_unwinding_do_not_wait_for_names)
{
    struct module_set *set = empty_set();
    AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
    struct module *module = module_set_get(set, &(struct module_identity){.path = path});
    pthread_mutex_lock(&module->written.lock);
    pthread_mutex_lock(&module->names.lock);
    module_hold(module, (uint32_t)getpid(), 0, 0);
    uint64_t svma;
    assert_true(module_offset_to_svma(module, 0, &svma));
    // No rule covers address 0, so the debug file is looked for too.
    assert_false(
        cfi_find_in_module(module, 0, &(struct cfi_registers){0}, &(struct unwind_rule){0}));
    assert_non_null(module->own_cfi.table);
    assert_true(module->debug.was_sought);
    pthread_mutex_unlock(&module->names.lock);
    pthread_mutex_unlock(&module->written.lock);
    module_set_destroy(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbol_table_agrees_with_a_search),
        cmocka_unit_test(range_index_agrees_with_a_search),
        cmocka_unit_test(kallsyms_names_only_what_it_can_place),
        cmocka_unit_test(a_long_kallsyms_gives_each_function_its_name_and_size),
        cmocka_unit_test(a_listing_serves_a_module_without_a_file),
        cmocka_unit_test(the_first_version_of_facts_opens),
        cmocka_unit_test(damaged_facts_are_refused_or_stay_consistent),
        cmocka_unit_test(holding_and_unwinding_do_not_wait_for_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
