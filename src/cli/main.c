#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "os/descriptors.h"
#include "os/signals.h"

#include <malloc.h>
#include <signal.h>

// Unlike ignoring the signal, this does not pass to a pager or a browser.
static void let_write_fail(int number)
{
    (void)number;
}

static int run_command(const struct command *command, char **words)
{
    struct call call = {.command = command, .warnings = WARNINGS_INIT};
    bool ok = call_parse(&call, words);
    // A program that we start must get the limits and the signal actions that we were given.
    if (!command->runs_program) {
        allow_many_files();
        explain_lost_input();
        signal(SIGXFSZ, let_write_fail);
    }
    if (ok && option_given(&call, "help")) {
        print_command_help(stdout, command);
        ok = flush_results(&call.err);
    } else if (ok) {
        ok = command->run(&call);
    }
    print_warnings(&call.warnings);
    int status = call.exit_status;
    if (!ok) {
        print_error(call.err.text);
        if (call.err.kind == ERR_USAGE)
            fprintf(stderr, "See `jitsight %s --help`.\n", command->name);
        if (!status)
            status = call.err.kind == ERR_USAGE ? EXIT_USAGE : EXIT_FAULT;
    }
    // A shell ends its loop on Ctrl-C only if the command died by it; a status of 130 is not
    // enough.
    if (call.fatal_signal)
        die_by_signal(call.fatal_signal);
    call_free(&call);
    return status;
}

static int status_after_printing(void)
{
    struct error err;
    if (flush_results(&err))
        return 0;
    print_error(err.text);
    return EXIT_FAULT;
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    // Else malloc learns to keep large tables in its heap, where each growth strands the old copy.
    mallopt(M_MMAP_THRESHOLD, 512 * 1024);
    struct command_list commands = list_commands();
    const char *word = argc > 1 ? argv[1] : NULL;
    bool wants_help =
        word && (text_equal(word, "help") || text_equal(word, "--help") || text_equal(word, "-h"));
    if (!word || (wants_help && argc == 2)) {
        print_main_help(word ? stdout : stderr, &commands);
        return word ? status_after_printing() : EXIT_USAGE;
    }
    if (text_equal(word, "--version")) {
        puts("jitsight " JITSIGHT_VERSION);
        return status_after_printing();
    }
    const char *name = wants_help ? argv[2] : word;
    for (size_t i = 0; i < commands.count; i++)
        if (text_equal(name, commands.items[i]->name))
            return run_command(commands.items[i],
                               wants_help ? (char *[]){"--help", NULL} : argv + 2);
    AUTO_FREE char *message = xasprintf("unknown command '%s'; `jitsight --help` lists them", name);
    print_error(message);
    return EXIT_USAGE;
}
