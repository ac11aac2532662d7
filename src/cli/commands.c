#include "cli/commands.h"

#define COMMAND(name) extern const struct command command_##name;
#include "commands.inc"
#undef COMMAND

static int by_rank(const void *left, const void *right)
{
    return (*(const struct command *const *)left)->rank -
           (*(const struct command *const *)right)->rank;
}

struct command_list list_commands(void)
{
    struct command_list list = {{
#define COMMAND(name) &command_##name,
#include "commands.inc" // NOLINT(readability-duplicate-include)
    }};
    while (list.count < MAX_COMMANDS && list.items[list.count])
        list.count++;
    vec_sort(&list, by_rank);
    return list;
}
