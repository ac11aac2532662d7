#include "base/text.h"
#include "cli/console.h"
#include "cli/input.h"
#include "format/jit/marker_file.h"
#include "output/text/validation.h"

#include <sys/mman.h>
#include <unistd.h>

// A pipe can be read only once, so a copy takes the place of standard input.
static int open_copy(const char *path, struct error *err)
{
    CLEANUP(mapped_file_close) struct mapped_file input = {0};
    if (!map_input(path, &input, err))
        return -1;
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || !write_all(fd, input.data, input.size) || lseek(fd, 0, SEEK_SET) != 0 ||
        dup2(fd, STDIN_FILENO) < 0) {
        error_set_os(err, "cannot copy %s", path);
        close_descriptor(&fd);
    }
    return fd;
}

static bool check_file(struct call *call, const struct validated_file *file, validator *validate)
{
    struct validation validation = {0};
    validate(file, &validation);
    findings_sort(&validation.findings);
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json)
        json_validation(&result.json, file->path, &validation);
    else
        print_validation(&result.terminal, file->path, &validation);
    call->exit_status = validation.findings.fault_count ? EXIT_FAULT : 0;
    findings_free(&validation.findings);
    return result_close(&result, call);
}

static bool check_profile(struct call *call, const char *path, const struct profile *profile)
{
    CLEANUP(quality_free) struct quality quality;
    quality_init(&quality, profile);
    // Opening the result prints the call's warnings, and forgets them.
    CLEANUP(warnings_free) struct warnings warnings = WARNINGS_INIT;
    vec_each (text, &call->warnings.texts.strings)
        warn_of(&warnings, "%s", *text);
    bool is_ok = !quality.name_faults.count && quality.hidden_weight <= quality.weight / 100 &&
                 !quality.is_damaged && !warnings.texts.strings.count &&
                 !log_lacks_markers(profile->log);
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json) {
        json_string(&result.json, "file", path);
        json_string(&result.json, "format", "profile");
        json_bool(&result.json, "ok", is_ok);
        json_profile_heading(&result.json, profile);
        json_quality(&result.json, &quality);
        json_strings(&result.json, "warnings", &warnings.texts);
    } else {
        print_profile_heading(&result.terminal, profile);
        print_quality(&result.terminal, &quality, 0);
    }
    call->exit_status = is_ok ? 0 : EXIT_FAULT;
    return result_close(&result, call);
}

static bool check(struct call *call, const struct validated_file *file)
{
    validator *validate = validator_for(file);
    if (validate)
        return check_file(call, file, validate);
    AUTO_PROFILE struct profile *profile =
        load_profile(call, file->path, (struct profile_options){.hides_inlines = true});
    if (profile)
        return check_profile(call, file->path, profile);
    validate = call->err.kind == ERR_USAGE ? NULL : validator_for_text(file);
    return validate && check_file(call, file, validate);
}

static bool run(struct call *call)
{
    const char *path = input_path(call);
    if (!path)
        return false;
    bool is_piped = text_equal(path, "-");
    AUTO_CLOSE int fd = is_piped ? open_copy(path, &call->err) : open_regular(path, &call->err);
    CLEANUP(mapped_file_close) struct mapped_file bytes = {0};
    if (fd < 0 || !map_descriptor(fd, path, &bytes, &call->err))
        return false;
    return check(call, &(struct validated_file){path, fd, bytes});
}

const struct command command_check = {
    .name = "check",
    .rank = 130,
    .summary = "validate a jitdump, map or marker file, or explain unnamed samples",
    .operands = "[FILE]",
    .description =
        "For a jitdump, its side file, a perf map or a marker file: gives the offset of each\n"
        "fault. For a profile: gives every cause of unnamed samples, with its remedy. The exit\n"
        "status is 1 if there is a fault, a warning or a sample without a sure name, or\n"
        "if over 1% of the stacks hide frames of the program.",
    .examples = "jitsight check jit-1234.dump\n"
                "jitsight check /tmp/perf-1234.map --json\n"
                "jitsight check perf.data",
    .options = (const struct option_spec[]){JSON_OPTION, {0}},
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
