#include "base/file.h"
#include "binary/module_private.h"

struct elf_file *module_set_open_elf(struct module_set *set, const char *path)
{
    struct error ignored;
    int fd = open_regular(path, &ignored);
    return fd < 0 ? NULL : elf_file_open(held_file_adopt(fd, path, &set->budget));
}

const struct elf_file *module_elf(struct module *module)
{
    LOCK_SCOPE(&module->file.lock);
    if (module->file.was_sought)
        return module->file.elf;
    module->file.was_sought = true;
    struct elf_file *elf = module_set_open_elf(module->set, module->identity.path);
    module->file.gap = elf ? GAP_WRONG_FILE : GAP_NO_FILE;
    if (elf && module->identity.build_id.size &&
        !build_id_equal(&elf->build_id, &module->identity.build_id))
        elf_file_close(elf);
    else
        module->file.elf = elf;
    return module->file.elf;
}

const struct elf_file *module_debug_elf(struct module *module)
{
    return module->debug.elf;
}

void module_hold(struct module *module, uint32_t pid, uint64_t start, uint64_t end)
{
    (void)pid, (void)start, (void)end;
    module_elf(module);
}

bool module_offset_to_svma(struct module *module, uint64_t offset, uint64_t *ret)
{
    const struct elf_file *elf = module_elf(module);
    if (!elf)
        return false;
    for (const struct elf_segment *segment = elf->segments.items;
         segment < elf->segments.items + elf->segments.count; segment++)
        if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size) {
            *ret = offset - segment->offset + segment->svma;
            return true;
        }
    return false;
}
