#include "os/cpu_list.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <glob.h>
#include <unistd.h>

enum { MAX_CPU = 1 << 16 };

static bool take_cpu(const char **text, unsigned long *ret)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *ret = strtoul(*text, &end, 10);
    *text = end;
    return *ret < MAX_CPU;
}

bool cpu_list_parse(const char *text, u32_vec *ret)
{
    for (unsigned long least = 0, first, last; *text && *text != '\n'; least = last + 1) {
        if ((least && *text++ != ',') || !take_cpu(&text, &first) || first < least)
            return false;
        last = first;
        if (*text == '-') {
            text++;
            if (!take_cpu(&text, &last) || last < first)
                return false;
        }
        for (unsigned long cpu = first; cpu <= last; cpu++)
            vec_push(ret, (uint32_t)cpu);
    }
    return true;
}

static bool read_list(const char *path, u32_vec *ret)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    return read_file(path, MAX_CPU * 8, &text, NULL) && cpu_list_parse(buffer_text(&text), ret);
}

void cpu_list_of_machine(enum cpu_state state, u32_vec *ret)
{
    const char *path =
        state == CPUS_ONLINE ? "/sys/devices/system/cpu/online" : "/sys/devices/system/cpu/present";
    size_t before = ret->count;
    if (read_list(path, ret) && ret->count > before)
        return;
    ret->count = before;
    for (long cpu = 0; cpu < MAX(sysconf(_SC_NPROCESSORS_CONF), 1); cpu++)
        vec_push(ret, (uint32_t)cpu);
}

bool cpu_list_has(const u32_vec *cpus, uint32_t cpu)
{
    return vec_find(listed, cpus, *listed == cpu) != NULL;
}

static void add_counter_type(const char *cpus_path, struct id_map *types)
{
    AUTO_FREE char *folder = path_directory(cpus_path);
    AUTO_FREE char *type_path = xasprintf("%s/type", folder);
    CLEANUP(buffer_free) struct buffer type = {0};
    AUTO_VEC u32_vec cpus = {0};
    if (read_file(type_path, 64, &type, NULL) && read_list(cpus_path, &cpus))
        vec_each (cpu, &cpus)
            *id_map_slot(types, *cpu) = (uint32_t)strtoul(buffer_text(&type), NULL, 10);
}

// Only the counters of cores have a file "cpus"; the others call theirs "cpumask".
void cpu_counter_types(const char *devices, struct id_map *ret)
{
    AUTO_FREE char *pattern = xasprintf("%s/*/cpus", devices);
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc > 1)
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_counter_type(found.gl_pathv[i], ret);
    globfree(&found);
}
