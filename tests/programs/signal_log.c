// Prints its pid, and then each signal that it gets, with its value. Ends with its standard input.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void print_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    dprintf(STDOUT_FILENO, "%d %d\n", number, info->si_code == SI_QUEUE ? info->si_int : 0);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = print_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
    dprintf(STDOUT_FILENO, "%d\n", (int)getpid());
    getchar();
    return 0;
}
