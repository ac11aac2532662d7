// Writes the man pages, the shell completions and the page of commands. Usage: describe FOLDER
#include "describe.h"

void put_escaped(FILE *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            fputc('\\', out);
        fputc(*text, out);
    }
}

static FILE *create(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    FILE *out = fopen(path, "w");
    if (!out) {
        perror(path);
        exit(EXIT_FAULT);
    }
    return out;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*write)(FILE *out, const struct command_list *commands);
    } files[] = {
        {"man1/jitsight.1", write_main_man_page}, {"commands.md", write_markdown},
        {"jitsight.bash", write_bash_completion}, {"_jitsight", write_zsh_completion},
        {"jitsight.fish", write_fish_completion},
    };
    if (argc != 2)
        return EXIT_USAGE;
    struct command_list commands = list_commands();
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        FILE *out = create(argv[1], files[i].name);
        files[i].write(out, &commands);
        ok &= fclose(out) == 0;
    }
    for (size_t i = 0; i < commands.count; i++) {
        AUTO_FREE char *name = xasprintf("man1/jitsight-%s.1", commands.items[i]->name);
        FILE *out = create(argv[1], name);
        write_man_page(out, commands.items[i]);
        ok &= fclose(out) == 0;
    }
    return ok ? 0 : EXIT_FAULT;
}
