// A module's hold on its file and its debug file.
#include "base/text.h"
#include "binary/module_private.h"

// Code may have names but no bytes, as an interpreter's functions have in an export for perf.
static uint64_t size_of(const struct elf_file *elf, const struct elf_segment *segment)
{
    if (segment->file_size || segment->offset != segment->svma)
        return segment->file_size;
    vec_each (section, &elf->sections)
        if (section->flags & SHF_EXECINSTR && section->svma == segment->svma)
            return section->size;
    return 0;
}

static struct module_layout layout_of(const struct elf_file *elf, struct arena *arena)
{
    struct module_segment *segments = arena_alloc(arena, elf->segments.count * sizeof *segments);
    struct module_section *sections = arena_alloc(arena, elf->sections.count * sizeof *sections);
    struct module_layout layout = {architecture_from_elf(elf->machine), segments, sections};
    vec_each (segment, &elf->segments)
        if (segment->type == PT_LOAD)
            segments[layout.segment_count++] = (struct module_segment){
                segment->offset, segment->svma, size_of(elf, segment), segment->flags & PF_X};
    vec_each (section, &elf->sections)
        if (section->flags & SHF_EXECINSTR && section->size)
            sections[layout.section_count++] =
                (struct module_section){section->name, section->svma, section->size};
    return layout;
}

bool layout_offset_to_svma(const struct module_layout *layout, uint64_t offset, uint64_t *ret)
{
    const struct module_segment *found = NULL;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct module_segment *segment = &layout->segments[i];
        if (offset - segment->file_offset < segment->size && (!found || !found->is_executable))
            found = segment;
    }
    if (found)
        *ret = offset - found->file_offset + found->svma;
    return found != NULL;
}

static void keep_file(struct module *module, struct elf_file *elf)
{
    module->file.elf = elf;
    if (elf)
        module->file.layout = layout_of(elf, &module->file.arena);
}

const struct elf_file *module_elf(struct module *module)
{
    LOCK_SCOPE(&module->file.lock);
    if (!module->file.elf && !module->file.was_sought && !path_is_windows(module->identity.path))
        keep_file(module, find_binary(&module->set->files, &module->identity, &module->file.proof,
                                      &module->file.gap));
    module->file.was_sought = true;
    return module->file.elf;
}

const struct elf_file *module_debug_elf(struct module *module)
{
    const struct elf_file *elf = module_elf(module);
    LOCK_SCOPE(&module->debug.lock);
    if (elf && !module->debug.was_sought) {
        module->debug.elf = find_debug_file(&module->set->files, elf, module->identity.path);
        module->debug.was_sought = true;
    }
    return module->debug.elf;
}

bool module_offset_to_svma(struct module *module, uint64_t offset, uint64_t *ret)
{
    return module_elf(module) && layout_offset_to_svma(&module->file.layout, offset, ret);
}

void module_void(struct module *module)
{
    if (!atomic_exchange(&module->is_voided, true))
        warn_of(module->set->files.warnings,
                "%s: was overwritten and run again during the recording, and no build id tells the "
                "versions apart, so it stays unnamed; link it with -Wl,--build-id",
                module->identity.path);
}

void module_hold(struct module *module, uint32_t pid, uint64_t start, uint64_t end)
{
    const struct module_identity *identity = &module->identity;
    LOCK_SCOPE(&module->file.lock);
    if (module->file.elf) {
        if (!identity->build_id.size && held_file_was_rewritten(module->file.elf->bytes))
            module_void(module);
        return;
    }
    struct elf_file *elf = find_mapped_binary(&module->set->files, identity, pid, start, end);
    // Package managers replace files, which a hold survives; `cp` overwrites them.
    if (elf && !starts_with(identity->path, "/usr/") && !starts_with(identity->path, "/lib"))
        held_file_copy_if_small(elf->bytes);
    keep_file(module, elf);
}

bool module_code_offset(struct module *module, uint64_t svma, uint64_t *ret)
{
    const struct module_layout *layout = module_layout(module);
    for (size_t i = 0; layout && i < layout->segment_count; i++) {
        const struct module_segment *segment = &layout->segments[i];
        if (segment->is_executable && svma - segment->svma < segment->size) {
            *ret = svma - segment->svma + segment->file_offset;
            return true;
        }
    }
    return false;
}
