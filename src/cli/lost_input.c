#include "cli/lost_input.h"

#include "cli/console.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

// line = start "-" end " " permissions " " offset " " device " " inode " " path
static void explain_if_in_mapping(char *line, uintptr_t address)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
    char *path = strchr(rest, '/');
    if (address < start || address >= end || !path)
        return;
    path[strcspn(path, "\n")] = '\0';
    print_error(xasprintf("%s: offset 0x%" PRIx64
                          ": the file was cut short, or its disk failed, while it was being read",
                          path,
                          (uint64_t)strtoull(strchr(rest + 1, ' '), NULL, 16) + address - start));
    _exit(EXIT_FAULT);
}

// The signal comes from reading a file's bytes, never from inside malloc, so stdio is safe here.
static void on_bus_error(int number, siginfo_t *signal, void *context)
{
    (void)context;
    FILE *maps = signal->si_code == BUS_ADRERR ? fopen("/proc/self/maps", "re") : NULL;
    char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;)
        explain_if_in_mapping(line, (uintptr_t)signal->si_addr);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

void explain_lost_input(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
}
