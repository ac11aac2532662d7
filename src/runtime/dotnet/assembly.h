// An assembly that has a portable PDB: its methods by name, and their sources.
#pragma once

#include "base/error.h"
#include "event/code.h"
#include "runtime/dotnet/bounds.h"
#include "runtime/dotnet/method_name.h"
#include "runtime/dotnet/portable_pdb.h"

struct assembly;

// Appends the file of this name that lies beside the assembly. False if there is none.
typedef bool read_beside_function(void *context, const char *name, struct buffer *ret);

// Copies what it needs. NULL with ERR_ABSENT if it has no PDB; other errors are worth telling.
struct assembly *assembly_read(struct cursor file, read_beside_function *read_beside, void *context,
                               struct error *err);
void assembly_destroy(struct assembly *assembly); // Accepts NULL.

// The id that is new with each build, and how far it lies behind the assembly's name.
const uint8_t *assembly_build_id(const struct assembly *assembly, int64_t *ret_distance);
bool assembly_method_is(const struct assembly *assembly, uint32_t row,
                        const struct method_name *name);
// NULL unless all methods of this name are in one file. Strings live as long as the assembly.
const char *assembly_method_file(struct assembly *assembly, const struct method_name *name);
// One position for each bound.
void assembly_positions(struct assembly *assembly, uint32_t row, const il_bounds *bounds,
                        struct code_position *ret);
