// Usage: launcher FUNCTION PROGRAM [ARGUMENT]
// Starts the program through that function of the exec, posix_spawn or system families.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    const char *function = arguments[1], *program = arguments[2], *argument = arguments[3];
    char **command = arguments + 2;
    pid_t child;
    int status = -1;
#define IS(name) (strcmp(function, name) == 0)
    if (IS("execv"))
        execv(program, command);
    if (IS("execve"))
        execve(program, command, environ);
    if (IS("execvp"))
        execvp(program, command);
    if (IS("execvpe"))
        execvpe(program, command, environ);
    if (IS("execl"))
        execl(program, program, argument, NULL);
    if (IS("execlp"))
        execlp(program, program, argument, NULL);
    if (IS("execle"))
        execle(program, program, argument, NULL, environ);
    if (IS("fexecve"))
        fexecve(open(program, O_RDONLY), command, environ);
    if (IS("execveat"))
        execveat(open(".", O_RDONLY), program, command, environ, 0);
    if (IS("system"))
        status = system(program);
    if ((IS("posix_spawn") && posix_spawn(&child, program, NULL, NULL, command, environ) == 0) ||
        (IS("posix_spawnp") && posix_spawnp(&child, program, NULL, NULL, command, environ) == 0))
        wait(&status);
    return status != 0;
}
