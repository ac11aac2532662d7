#include "vm_structs.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

struct lookup lookup_open(const void *address)
{
    Dl_info jvm;
    void *library = dladdr(address, &jvm) ? dlopen(jvm.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return (struct lookup){.library = library, .failed = !library};
}

void lookup_close(struct lookup *lookup)
{
    if (lookup->library)
        dlclose(lookup->library);
    dlerror(); // A miss is none of the program's.
}

const char *pointer_at(const void *base, size_t offset)
{
    const char *value;
    memcpy(&value, (const char *)base + offset, sizeof value);
    return value;
}

static size_t exported_number(struct lookup *lookup, const char *symbol)
{
    const uint64_t *value = dlsym(lookup->library, symbol);
    lookup->failed |= !value;
    return value ? *value : 0;
}

static const char *exported_table(struct lookup *lookup, const char *symbol)
{
    const char *const *table = dlsym(lookup->library, symbol);
    lookup->failed |= !table || !*table;
    return lookup->failed ? NULL : *table;
}

const char *find_field(struct lookup *lookup, const char *type, const char *field)
{
    size_t stride = exported_number(lookup, "gHotSpotVMStructEntryArrayStride");
    size_t type_at = exported_number(lookup, "gHotSpotVMStructEntryTypeNameOffset");
    size_t field_at = exported_number(lookup, "gHotSpotVMStructEntryFieldNameOffset");
    const char *row = exported_table(lookup, "gHotSpotVMStructs");
    for (; row && stride && pointer_at(row, type_at); row += stride)
        if (strcmp(pointer_at(row, type_at), type) == 0 &&
            strcmp(pointer_at(row, field_at), field) == 0)
            return row;
    return NULL;
}

// Where one column of the field's row is.
static const void *field_column(struct lookup *lookup, const char *type, const char *field,
                                const char *column)
{
    static const uint64_t zero;
    size_t column_at = exported_number(lookup, column);
    const char *row = find_field(lookup, type, field);
    lookup->failed |= !row;
    return row ? (const void *)(row + column_at) : &zero;
}

size_t field_offset(struct lookup *lookup, const char *type, const char *field)
{
    return *(const uint64_t *)field_column(lookup, type, field,
                                           "gHotSpotVMStructEntryOffsetOffset");
}

const void *field_address(struct lookup *lookup, const char *type, const char *field)
{
    return pointer_at(field_column(lookup, type, field, "gHotSpotVMStructEntryAddressOffset"), 0);
}

const char *field_type(struct lookup *lookup, const char *type, const char *field)
{
    return pointer_at(field_column(lookup, type, field, "gHotSpotVMStructEntryTypeStringOffset"),
                      0);
}

size_t type_size(struct lookup *lookup, const char *type)
{
    size_t stride = exported_number(lookup, "gHotSpotVMTypeEntryArrayStride");
    size_t name_at = exported_number(lookup, "gHotSpotVMTypeEntryTypeNameOffset");
    size_t size_at = exported_number(lookup, "gHotSpotVMTypeEntrySizeOffset");
    const char *row = exported_table(lookup, "gHotSpotVMTypes");
    for (; row && type && stride && pointer_at(row, name_at); row += stride)
        if (strcmp(pointer_at(row, name_at), type) == 0)
            return *(const uint64_t *)(row + size_at);
    lookup->failed = true;
    return 0;
}

bool *find_flag(struct lookup lookup, const char *name)
{
    const char *type =
        find_field(&lookup, "JVMFlag", "flags") ? "JVMFlag" : "Flag"; // up to Java 10
    const char *const *flags = field_address(&lookup, type, "flags");
    const size_t *count = field_address(&lookup, type, "numFlags");
    size_t name_at = field_offset(&lookup, type, "_name");
    size_t value_at = field_offset(&lookup, type, "_addr");
    size_t stride = type_size(&lookup, type);
    for (size_t i = 0; !lookup.failed && flags && count && i < *count; i++) {
        const char *flag = *flags + i * stride;
        if (pointer_at(flag, name_at) && strcmp(pointer_at(flag, name_at), name) == 0)
            return (bool *)pointer_at(flag, value_at);
    }
    return NULL;
}
