#include "base/memory.h"
#include "runtime/command_line.h"
#include "testing.h"

static void keeps_the_program_and_its_script(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"node app.js --password=x postgres://user:x@host", "node app.js"},
        {"/usr/bin/node --inspect -r setup.js src/app.mjs x.js", "/usr/bin/node src/app.mjs"},
        {"node -e secret.js", "node"},
        {"node --token x app.js", "node"},
        {"deno run -A main.ts x", "deno main.ts"},
        {"deno run https://user:x@host/main.ts", "deno"},
        {"python3.12 -X perf -u job.py x", "python3.12 job.py"},
        {"python3 -uc secret.py", "python3"},
        {"java -Dkey=x -cp lib.jar -jar app.jar x", "java app.jar"},
        {"sh -ec secret.sh", "sh"},
        {"./server secret.js", "./server"},
        {"env KEY=x node app.js", "env"},
        {"/usr/bin/perf record -g -k 1 -o x.data -- node app.js x", "node app.js"},
        {"perf_6.1 record -gF 99 --call-graph dwarf ./server -- x", "./server"},
        {"perf record -F99 -ecycles:u -g ./server x", "./server"},
        {"perf record -p 812", "perf"},
        {"perfect record x", "perfect"},
        {"Web Content (pid 8), node (pid 12)", "Web Content (pid 8), node (pid 12)"},
        {"./server --password=x (pid 8)", "./server"},
        {"the whole machine", "the whole machine"},
        {" ", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *kept = program_and_script(cases[i][0]);
        assert_string_equal(kept, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(keeps_the_program_and_its_script)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
