#include "cli/console.h"
#include "doctor/diagnosis.h"

enum { HEALTH_WIDTH = 9, TITLE_WIDTH = 25 };

static const struct {
    const char *word, *json;
    enum style style;
} healths[] = {
    [HEALTH_OK] = {.word = "ok", .json = "ok", .style = STYLE_GREEN},
    [HEALTH_LIMITED] = {.word = "limited", .json = "limited", .style = STYLE_YELLOW},
    [HEALTH_UNAVAILABLE] = {.word = "no", .json = "unavailable", .style = STYLE_RED},
};

// No table, which would shorten a command to fit the terminal.
static void print_verdict(const struct terminal *terminal, const char *title,
                          struct verdict verdict)
{
    terminal_print(terminal, healths[verdict.health].style, "  %-*s", HEALTH_WIDTH,
                   healths[verdict.health].word);
    terminal_line(terminal, STYLE_PLAIN, "%-*s %s", TITLE_WIDTH - 1, title, verdict.finding);
    if (verdict.command) {
        terminal_print(terminal, STYLE_PLAIN, "  %*s$ ", HEALTH_WIDTH + TITLE_WIDTH, "");
        terminal_line(terminal, STYLE_BOLD, "%s", verdict.command);
    }
}

static void print_runtimes(const struct terminal *terminal, const struct diagnosis *diagnosis)
{
    CLEANUP(buffer_free) struct buffer absent = {0};
    vec_each (runtime, &diagnosis->runtimes) {
        AUTO_FREE char *title =
            xasprintf("%s %s", runtime->title, runtime->version ? runtime->version : "");
        if (runtime->path)
            print_verdict(terminal, title, runtime->verdict);
        else
            buffer_format(&absent, "%s%s", absent.count ? ", " : "  not in PATH: ", runtime->title);
    }
    if (absent.count)
        terminal_line(terminal, STYLE_DIM, "%s", buffer_text(&absent));
}

static void print_diagnosis(const struct terminal *terminal, const struct diagnosis *diagnosis)
{
    terminal_line(terminal, STYLE_BOLD, "This machine");
    vec_each (check, &diagnosis->machine)
        print_verdict(terminal, check->title, check->verdict);
    terminal_end_line(terminal);
    terminal_line(terminal, STYLE_BOLD, "Runtimes");
    print_runtimes(terminal, diagnosis);
    terminal_end_line(terminal);
    if (diagnosis->sampler)
        terminal_line(terminal, STYLE_PLAIN, "jitsight record works here, with the %s sampler.",
                      diagnosis->sampler);
    else
        terminal_line(terminal, STYLE_RED, "jitsight record cannot work here.");
}

static void json_verdict(struct json *json, const char *id, struct verdict verdict)
{
    json_string(json, "id", id);
    json_string(json, "status", healths[verdict.health].json);
    json_string(json, "finding", verdict.finding);
    json_string(json, "command", verdict.command);
}

static void json_diagnosis(struct json *json, const struct diagnosis *diagnosis)
{
    json_string(json, "sampler", diagnosis->sampler);
    json_each_object (json, "machine", check, &diagnosis->machine)
        json_verdict(json, check->id, check->verdict);
    json_each_object (json, "runtimes", runtime, &diagnosis->runtimes) {
        json_verdict(json, runtime->id, runtime->verdict);
        json_string(json, "path", runtime->path);
        json_string(json, "version", runtime->version);
    }
}

static bool run(struct call *call)
{
    CLEANUP(diagnosis_free) struct diagnosis diagnosis = {0};
    diagnose_machine(&diagnosis);
    diagnose_runtimes(&diagnosis);
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json)
        json_diagnosis(&result.json, &diagnosis);
    else
        print_diagnosis(&result.terminal, &diagnosis);
    call->exit_status = diagnosis.sampler ? 0 : EXIT_FAULT;
    return result_close(&result, call);
}

const struct command command_doctor = {
    .name = "doctor",
    .rank = 140,
    .summary = "say what this machine allows, and how to mend what it does not",
    .operands = "",
    .description =
        "Tries what recording needs, asks the runtimes in PATH for their versions, and gives the\n"
        "command that mends each thing. It changes nothing. The exit status is 1 if nothing can\n"
        "be recorded here.",
    .examples = "jitsight doctor\n"
                "docker exec app jitsight doctor --json",
    .options = (const struct option_spec[]){JSON_OPTION, {0}},
    .run = run,
};
