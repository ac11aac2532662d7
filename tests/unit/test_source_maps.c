// Hand-written maps. Those of real compilers are tested end to end.
#include "testing.h"

#include "base/file.h"
#include "base/text.h"
#include "source_map/source_maps.h"

#include <stdio.h>
#include <unistd.h>

// Column 0 is 5:1, and column 9, "f", is 5:10 and named.
#define PLAIN_MAP "{\"sources\":[\"a.ts\"],\"names\":[\"full\"],\"mappings\":\"AAIA,SAASA\"}"
#define SCRIPT "function f(){}\n//# sourceMappingURL=a.map\n"

struct fixture {
    char folder[256];
    struct string_pool paths; // all are removed afterwards
    struct warnings warnings;
    struct source_maps *maps;
};

static int set_up(void **state)
{
    struct fixture *f = *state = xcalloc(1, sizeof *f);
    snprintf(f->folder, sizeof f->folder, "%s/jitsight-maps-XXXXXX", temporary_directory());
    f->warnings = (struct warnings)WARNINGS_INIT;
    // The folder is the root, so scripts are named "/a.js".
    f->maps = source_maps_create(mkdtemp(f->folder), &f->warnings);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    source_maps_destroy(f->maps);
    vec_each (path, &f->paths.strings)
        unlink(*path);
    int status = rmdir(f->folder);
    pool_free(&f->paths);
    warnings_free(&f->warnings);
    free(f);
    return status;
}

static void put(struct fixture *f, const char *name, const char *text)
{
    FILE *file = fopen(pool_format(&f->paths, "%s/%s", f->folder, name), "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

// `expected` is "NAME FILE:LINE:COLUMN".
static void assert_maps(struct fixture *f, const char *name, const char *file, uint32_t line,
                        uint32_t column, const char *expected)
{
    struct code_details details = {.function = {name, NULL, file, line, column}};
    source_maps_apply(f->maps, &details);
    struct function_name got = details.function;
    AUTO_FREE char *text = xasprintf("%s %s:%u:%u", got.name, got.file, got.line, got.column);
    assert_string_equal(text, expected);
}

TEST(a_name_is_taken_only_from_the_functions_own_identifier)
{
    put(*state, "a.js", SCRIPT);
    put(*state, "a.map", PLAIN_MAP);
    assert_maps(*state, "f", "/a.js", 1, 11, "full /a.ts:5:10");
    assert_maps(*state, "g", "/a.js", 1, 11, "g /a.ts:5:10");
    assert_maps(*state, "f", "/a.js", 1, 13, "f /a.ts:5:10");
    assert_maps(*state, "f", "/a.js", 2, 1, "f /a.js:2:1");
    assert_maps(*state, "top", "/a.js", 1, 1, "top /a.ts:1:1");
}

TEST(urls_are_decoded)
{
    put(*state, "a b.mjs", "function f(){}\n/*# sourceMappingURL=x/../a%20b.map?v=1 */\n// end\n");
    put(*state, "a b.map", PLAIN_MAP);
    assert_maps(*state, "f", "file:///a%20b.mjs", 1, 11, "full /a.ts:5:10");
    put(*state, "b.js",
        "function f(){}\n//# sourceMappingURL=data:application/json;charset=utf-8;base64,"
        "eyJzb3VyY2VzIjpbImIudHMiXSwibWFwcGluZ3MiOiJBQUlBIn0=");
    assert_maps(*state, "f", "/b.js", 1, 11, "f /b.ts:5:1");
}

TEST(sections_have_their_own_roots_sources_and_names)
{
    put(*state, "a.js", "function f(){}\n0;function f(){}\n//# sourceMappingURL=a.map");
    put(*state, "a.map",
        ")]}'\n{\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"map\":" PLAIN_MAP "},"
        "{\"offset\":{\"line\":1,\"column\":2},\"map\":{\"sourceRoot\":\"webpack://app\","
        "\"sources\":[\"b.ts\"],\"names\":[\"other\"],\"mappings\":\"AAAA,SAASA\"}}]}");
    assert_maps(*state, "f", "/a.js", 1, 11, "full /a.ts:5:10");
    assert_maps(*state, "f", "/a.js", 2, 13, "other webpack://app/b.ts:1:10");
}

TEST(columns_count_utf16_units_after_any_line_end)
{
    put(*state, "a.js",
        "0\r\n0\xe2\x80\xa8'\xf0\x9f\x98\x80\xc3\xa9';f=()=>0\r\n"
        "//# sourceMappingURL=a.map\r\n");
    put(*state, "a.map",
        "\xef\xbb\xbf{\"sources\":[\"a.ts\"],\"names\":[\"full\"],\"mappings\":\";;MAAAA\"}");
    assert_maps(*state, "f", "/a.js", 3, 9, "full /a.ts:1:1");
}

TEST(positions_without_a_column_need_an_unambiguous_line)
{
    struct fixture *f = *state;
    put(f, "a.js", SCRIPT);
    put(f, "a.map", "{\"sources\":[\"a.ts\"],\"mappings\":\"AAIA,CAAC;AACA,CACA\"}");
    struct code_position positions[] = {{.line = 1, .file = "/a.js"},
                                        {.line = 2, .file = "/a.js"},
                                        {.line = 2, .column = 2, .file = "/a.js"}};
    source_maps_apply(f->maps, &(struct code_details){.positions = positions, .position_count = 3});
    assert_int_equal(positions[0].line, 5);
    assert_string_equal(positions[1].file, "/a.js");
    assert_int_equal(positions[2].line, 7);
}

TEST(a_script_without_a_map_is_probed_once_and_in_silence)
{
    struct fixture *f = *state;
    put(f, "a.map", PLAIN_MAP);
    put(f, "a.js", SCRIPT "the_comment_above_is_a_bundled_file_s()\n");
    assert_maps(f, "f", "/a.js", 1, 11, "f /a.js:1:11");
    put(f, "a.js", SCRIPT);
    assert_maps(f, "f", "/a.js", 1, 11, "f /a.js:1:11");
    assert_maps(f, "f", "node:fs", 1, 11, "f node:fs:1:11");
    assert_maps(f, "f", "/gone.js", 1, 11, "f /gone.js:1:11");
    assert_int_equal(f->warnings.texts.strings.count, 0);
}

TEST(an_unusable_map_gives_one_warning)
{
    static const struct {
        const char *url, *map, *cause;
    } cases[] = {
        {"gone.map", "", "No such file"},
        {"https://example.invalid/a.map", "", "not fetched"},
        {"data:application/json;base64,%", "", "malformed data"},
        {"a.map", "{\"sources\":[", "a.map: bad JSON at byte"},
        {"a.map", "[]", "is missing"},
        {"a.map", "{\"sources\":[],\"mappings\":\"AAAA\"}", "bad segment"},
        {"a.map", "{\"sources\":[\"a\"],\"mappings\":\"AADA\"}", "bad segment"},
        {"a.map", "{\"sources\":[\"a\"],\"mappings\":\"gggggggggggggggB\"}", "bad segment"},
        {"a.map", "{\"sections\":[{\"offset\":{\"line\":1e99}}]}", "offset"},
    };
    struct fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = xasprintf("/%zu.js", i), *expected = xasprintf("f %s:1:11", name);
        AUTO_FREE char *script = xasprintf("function f(){}\n//# sourceMappingURL=%s", cases[i].url);
        put(f, name, script);
        put(f, "a.map", cases[i].map);
        assert_maps(f, "f", name, 1, 11, expected);
        assert_maps(f, "f", name, 1, 11, expected);
        assert_int_equal(f->warnings.texts.strings.count, i + 1);
        assert_non_null(strstr(vec_last(&f->warnings.texts.strings), cases[i].cause));
    }
}

TEST(damage_never_yields_a_strange_name)
{
    struct fixture *f = *state;
    uint64_t seed = 4;
    for (int round = 0; round < 1000; round++) {
        char script[] = SCRIPT, map[] = PLAIN_MAP;
        script[random_below(&seed, 15)] = (char)random_word(&seed);
        map[sizeof map - 4 - random_below(&seed, 10)] = "AaCDg9/,;"[random_below(&seed, 9)];
        put(f, "a.js", script);
        put(f, "a.map", map);
        struct source_maps *maps = source_maps_create(f->folder, NULL);
        struct code_details details = {.function = {"f", NULL, "/a.js", 1, round % 20}};
        source_maps_apply(maps, &details);
        assert_true(text_equal(details.function.name, "f") ||
                    text_equal(details.function.name, "full"));
        source_maps_destroy(maps);
    }
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_name_is_taken_only_from_the_functions_own_identifier),
        WITH_FIXTURE(urls_are_decoded),
        WITH_FIXTURE(sections_have_their_own_roots_sources_and_names),
        WITH_FIXTURE(columns_count_utf16_units_after_any_line_end),
        WITH_FIXTURE(positions_without_a_column_need_an_unambiguous_line),
        WITH_FIXTURE(a_script_without_a_map_is_probed_once_and_in_silence),
        WITH_FIXTURE(an_unusable_map_gives_one_warning),
        WITH_FIXTURE(damage_never_yields_a_strange_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
