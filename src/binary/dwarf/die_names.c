#include "binary/dwarf/die_names.h"

#include "base/text.h"

#include <dwarf.h>

enum { MAX_NESTING = 64, MAX_REFERENCES = 8, MAX_PART_BYTES = 4096 };

static bool is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

// `scope` stands for `parent`, or is NO_ID at the top of the unit.
static void index_children(struct die_names *names, Dwarf_Die *parent, uint32_t scope,
                           unsigned depth)
{
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block)
            index_children(names, &die, scope, depth + 1);
        if (!is_scope(tag))
            continue;
        if (scope != NO_ID)
            *id_map_slot(&names->enclosing, (uintptr_t)die.addr) = scope;
        size_t known = names->enclosing.entries.count, own = names->scopes.count;
        vec_push(&names->scopes, die);
        index_children(names, &die, (uint32_t)own, depth + 1);
        if (names->enclosing.entries.count == known)
            names->scopes.count = own;
    } while (dwarf_siblingof(&die, &die) == 0);
}

// A unit that dwz made of shared parts states no language.
static bool may_be_cplusplus(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language < 0 || language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

// An inlined call or a definition lies apart from the declaration, which is in its class.
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die target;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
            !dwarf_attr(&die, DW_AT_specification, &link))
            break;
        if (!dwarf_formref_die(&link, &target))
            break;
        die = target;
    }
    return die;
}

static bool find_enclosing(struct die_names *names, Dwarf_Die die, Dwarf_Die *ret)
{
    Dwarf_Die unit;
    die = declaration_of(die);
    size_t known = names->units.entries.count;
    if (id_map_number(&names->units, (uintptr_t)die.cu) == known &&
        dwarf_diecu(&die, &unit, NULL, NULL) && may_be_cplusplus(&unit))
        index_children(names, &unit, NO_ID, 0);
    uint32_t scope = id_map_get(&names->enclosing, (uintptr_t)die.addr);
    if (scope != NO_ID)
        *ret = names->scopes.items[scope];
    return scope != NO_ID;
}

static const char *scope_name(Dwarf_Die *scope, Dwarf_Die *member)
{
    const char *name = dwarf_diename(scope), *member_name = dwarf_diename(member);
    if (name)
        return name;
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return member_name && starts_with(member_name, "operator()") ? "{lambda}" : "{unnamed type}";
}

void die_names_qualify(struct die_names *names, Dwarf_Die function, struct buffer *ret)
{
    Dwarf_Die chain[MAX_NESTING] = {function};
    size_t count = 1;
    while (count < MAX_NESTING && find_enclosing(names, chain[count - 1], &chain[count]))
        count++;
    // Such a function is extern "C", and its symbol has no namespace.
    if (count > 1 && dwarf_tag(&chain[1]) == DW_TAG_namespace &&
        dwarf_hasattr_integrate(&function, DW_AT_external))
        return;
    while (--count)
        buffer_format(ret, "%.*s::", MAX_PART_BYTES, scope_name(&chain[count], &chain[count - 1]));
}

void die_names_free(struct die_names *names)
{
    id_map_free(&names->units);
    id_map_free(&names->enclosing);
    vec_free(&names->scopes);
}
