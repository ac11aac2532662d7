#include "base/text.h"
#include "cli/console.h"
#include "cli/input.h"
#include "output/export/formats.h"
#include "output/export/gzip.h"
#include "output/export/perf.h"
#include "output/file_kinds.h"

#include <unistd.h>

// The order is that of guessing, so ".speedscope.json" comes before ".json".
enum format { FOLDED, SPEEDSCOPE, FIREFOX, PPROF, OTLP, CPUPROFILE, SVG, BOLT, PERF, FORMAT_COUNT };

enum { MAX_ENDINGS = 3 };

static const struct {
    const char *name;
    const char *endings[MAX_ENDINGS];
    void (*write)(FILE *out, const struct profile *profile); // NULL for those that can fail
    const struct file_kind *kind;
    struct profile_options needs;
} formats[FORMAT_COUNT] = {
    [FOLDED] = {.name = "folded",
                .endings = {".folded", ".collapsed", ".txt"},
                .write = write_folded,
                .kind = &folded_kind},
    [SPEEDSCOPE] = {.name = "speedscope",
                    .endings = {".speedscope.json", ".speedscope"},
                    .write = write_speedscope,
                    .kind = &speedscope_kind,
                    .needs = {.keeps_times = true}},
    [FIREFOX] = {.name = "firefox",
                 .endings = {".json"},
                 .write = write_firefox,
                 .kind = &firefox_kind,
                 .needs = {.keeps_times = true, .needs_lines = true}},
    [PPROF] = {.name = "pprof",
               .endings = {".pb", ".pprof", ".prof"},
               .write = write_pprof,
               .kind = &pprof_kind,
               .needs = {.needs_lines = true}},
    [OTLP] = {.name = "otlp",
              .endings = {".otlp"},
              .write = write_otlp,
              .kind = &otlp_kind,
              .needs = {.needs_lines = true}},
    [CPUPROFILE] = {.name = "cpuprofile",
                    .endings = {".cpuprofile"},
                    .write = write_cpuprofile,
                    .kind = &cpuprofile_kind,
                    .needs = {.keeps_times = true, .needs_lines = true}},
    [SVG] = {.name = "svg",
             .endings = {".svg"},
             .write = write_flame_graph,
             .kind = &flame_graph_kind},
    [BOLT] = {.name = "bolt",
              .endings = {".fdata"},
              .kind = &bolt_kind,
              .needs = {.hides_inlines = true, .needs_branches = true}},
    [PERF] = {.name = "perf", .endings = {".data", ".perf"}, .needs = {.keeps_times = true}},
};

static bool guess_format(struct call *call, const char *output, int *ret)
{
    size_t length = strlen(output) - (ends_with(output, ".gz") ? strlen(".gz") : 0);
    AUTO_FREE char *name = xstrndup(output, length);
    for (*ret = 0; *ret < FORMAT_COUNT; ++*ret)
        for (size_t i = 0; i < MAX_ENDINGS && formats[*ret].endings[i]; i++)
            if (ends_with(name, formats[*ret].endings[i]))
                return true;
    return fail(&call->err, ERR_USAGE,
                "the name '%s' tells no format; choose one with -f: folded, speedscope, firefox, "
                "pprof, otlp, cpuprofile, svg, bolt or perf",
                output);
}

static bool choose_format(struct call *call, const char *output, int *ret)
{
    if (output && !option_given(call, "format"))
        return guess_format(call, output, ret);
    const char *names[FORMAT_COUNT + 1] = {0};
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        names[i] = formats[i].name;
    return option_choice(call, "format", names, ret);
}

static bool check_call(struct call *call, enum format format, const char *input, const char *output)
{
    if (option_given(call, "library") && format != BOLT)
        return fail(&call->err, ERR_USAGE, "--library goes only with -f bolt");
    if (format == PERF && (!output || ends_with(output, ".gz")))
        return fail(
            &call->err, ERR_USAGE,
            "-f perf writes a plain file with a folder beside it; name it with -o NAME.data");
    if (format == PPROF && !output && isatty(STDOUT_FILENO))
        return fail(
            &call->err, ERR_USAGE,
            "pprof's format is binary, so not for a terminal; name a file with -o NAME.pb.gz");
    if (format == OTLP && !output && isatty(STDOUT_FILENO))
        return fail(&call->err, ERR_USAGE,
                    "OTLP is binary, so not for a terminal; name a file with -o NAME.otlp");
    return spares_input(call, output, input) &&
           (format != PERF || earlier_file_spares_input(call, output, input));
}

static bool write_stream(struct call *call, enum format format, const struct profile *profile,
                         const char *output)
{
    struct result_stream result;
    if (!result_open_file(&result, call, output, formats[format].kind))
        return false;
    bool is_compressed = format == PPROF || (output && ends_with(output, ".gz"));
    FILE *out = is_compressed ? gzip_stream(result.terminal.out) : result.terminal.out;
    bool ok = true;
    if (format == BOLT)
        ok = write_bolt(out, profile, option_text(call, "library"), &call->err);
    else
        formats[format].write(out, profile);
    if (is_compressed)
        fclose(out);
    if (!ok)
        output_file_discard(&result.file);
    return ok && result_close(&result, call);
}

static bool has_filter(const struct call *call)
{
    static const char *const others[] = {"format",    "output",    "jit",         "symfs",
                                         "no-inline", "no-source", "command-line"};
    vec_each (option, &call->options) {
        size_t i = 0;
        while (i < COUNT_OF(others) && !text_equal(option->spec->name, others[i]))
            i++;
        if (i == COUNT_OF(others))
            return true;
    }
    return false;
}

// Without a profile, most of whose cost is the symbols that perf will read for itself.
static bool write_all_for_perf(struct call *call, const char *input, const char *output,
                               struct redaction *redaction)
{
    struct replay_options options;
    if (!input_options(call, input, &options))
        return false;
    options.needs_no_names = true;
    struct progress *progress = progress_start("Exporting");
    struct replay replay;
    bool ok = replay_open(&replay, &options, &call->warnings, &call->err) &&
              write_perf(output, &replay, NULL, redaction, &call->err);
    progress_stop(progress);
    replay_close(&replay);
    return ok;
}

static bool run(struct call *call)
{
    const char *output = option_text(call, "output");
    if (output && text_equal(output, "-"))
        output = NULL;
    int format = FOLDED;
    if (!choose_format(call, output, &format))
        return false;
    const char *input = input_path(call);
    if (!input || !check_call(call, format, input, output))
        return false;
    CLEANUP(redaction_free) struct redaction redaction = redaction_of(call);
    if (format == PERF && !has_filter(call))
        return write_all_for_perf(call, input, output, &redaction);
    AUTO_PROFILE struct profile *profile = load_profile(call, input, formats[format].needs);
    if (!profile)
        return false;
    if (format == PERF)
        return write_perf(output, &profile->replay, profile, &redaction, &call->err);
    redact_profile(&redaction, profile);
    return write_stream(call, format, profile, output);
}

const struct command command_export = {
    .name = "export",
    .rank = 100,
    .summary = "write the profile for another tool",
    .operands = "[FILE]",
    .description =
        "Writes the profile in another tool's format. Without -f, the name of OUT decides:\n"
        "  folded      .folded           flame graph tools (also the default without -o)\n"
        "  firefox     .json             the Firefox Profiler\n"
        "  speedscope  .speedscope.json  speedscope\n"
        "  pprof       .pb.gz            pprof\n"
        "  otlp        .otlp             OpenTelemetry's collector and stores\n"
        "  cpuprofile  .cpuprofile       Chrome's DevTools, VS Code\n"
        "  svg         .svg              a flame graph for a README or a review\n"
        "  perf        .data             perf and Hotspot, with JIT code in OUT.jit/\n"
        "  bolt        .fdata            llvm-bolt\n"
        "A further .gz compresses the result.",
    .examples = "jitsight export -o app.json.gz\n"
                "jitsight export -o app.svg\n"
                "jitsight export -o jit.data && perf report -i jit.data\n"
                "jitsight export -f bolt --library app -o app.fdata",
    .options =
        (const struct option_spec[]){
            {"format", 'f', "FORMAT", "one of those above",
             "folded firefox speedscope pprof otlp cpuprofile svg perf bolt"},
            {"output", 'o', "OUT", "where to write (default: standard output)"},
            {"library", 0, "BINARY", "for bolt: which binary (default: the hottest)"},
            REDACTION_OPTIONS,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
