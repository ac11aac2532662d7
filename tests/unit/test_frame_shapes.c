#include "testing.h"

#include "runtime/runtimes.h"
#include "unwind/code_rules.h"

static struct frame_shape shape_of(const char *binary, uint16_t machine, const char *name,
                                   uint32_t size)
{
    return runtime_frame_shape(runtime_of_binary(runtimes, binary), machine,
                               &(struct code_details){.raw_name = name, .size = size});
}

TEST(a_trampoline_has_a_rule_at_each_instruction)
{
    static const struct {
        uint32_t size, offset;
        bool is_exact;
        int32_t frame_bytes;
    } places[] = {{11, 0, true, 8},  {11, 4, true, 16}, {11, 6, false, 16},
                  {11, 10, true, 8}, {15, 4, true, 8},  {15, 10, false, 16}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct generated_code code = {
            shape_of("python3.12", EM_X86_64, "py::f:a.py", places[i].size).bytes, places[i].size};
        struct frame_info facts =
            rules_in_generated_code(&arch_x86_64, &code, places[i].offset, places[i].is_exact);
        assert_int_equal(facts.rule.cfa.offset, places[i].frame_bytes);
    }
}

TEST(other_code_gets_no_shape)
{
    assert_null(shape_of("python3.12", EM_X86_64, "py::f:a.py", 12).bytes);
    assert_null(shape_of("python3.12", EM_X86_64, "numba_kernel", 11).bytes);
    assert_null(shape_of("python3.12", EM_AARCH64, "py::f:a.py", 11).bytes);
    assert_null(shape_of("node", EM_X86_64, "py::f:a.py", 11).bytes);
    assert_null(shape_of("unheard-of", EM_X86_64, "py::f:a.py", 11).bytes);
    assert_non_null(shape_of("php", EM_X86_64, "JIT$f", 64).host);
    assert_null(shape_of("php", EM_X86_64, "JIT$$trace_exit", 64).host);
    assert_true(shape_of("beam.smp", EM_X86_64, "$erts_beamasm:normal_exit/0", 64).is_outermost);
    assert_false(shape_of("beam.smp", EM_X86_64, "mine:normal_exit/0", 64).is_outermost);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trampoline_has_a_rule_at_each_instruction),
        cmocka_unit_test(other_code_gets_no_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
