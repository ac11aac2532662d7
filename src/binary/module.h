// A module is one binary, the vdso or the kernel. It answers from what a recording stored about it,
// else from the file, which it opens only when asked and never uses if it is not the recorded one.
//
// Places in a module are given as file offsets, which a mapping yields without the file. For the
// kernel and its modules the "offset" is the address itself. An `svma` is an address as the binary
// states it. In a Windows image, which its path tells, both count from the image's base.
//
// Any thread may call any function: a module locks what it loads. Results live as long as the set
// unless an arena is passed.
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "event/log.h"

struct module;
struct module_set;
typedef VEC(struct module *) module_vec;

enum module_kind { MODULE_FILE, MODULE_VDSO, MODULE_KERNEL, MODULE_KERNEL_EXTENSION };

// Two mappings with equal identities share one module.
struct module_identity {
    enum module_kind kind;
    const char *path; // what reports show as the library
    struct build_id build_id;
    uint64_t inode, inode_generation; // tell versions of a file apart where there is no build id
    // The kernel: where it had this symbol, which changes with each boot. May be NULL and 0.
    const char *anchor_symbol;
    uint64_t anchor_address;
    bool is_32_bit; // the vdso: it is mapped below 4 GB, so it is the one for 32-bit programs
};

// Why a place has no symbol.
enum module_gap {
    GAP_NONE,
    GAP_NO_FILE,       // missing or unreadable
    GAP_WRONG_FILE,    // another build than the recorded one
    GAP_NO_SYMBOL,     // stripped, or between symbols
    GAP_KERNEL_HIDDEN, // kptr_restrict, or another machine's kernel
};

struct file_search;
struct symbol_table;

struct module_search {
    const char *symfs;          // a root to look under first; or NULL
    const char *kernel_release; // of the recording, or NULL: this machine's kernel and vdso name
                                // nothing unless they are known to be the recorded ones
    bool is_live;               // recording now: the kernel and the vdso are this machine's
    // `windows_symbols_load`, or NULL: Windows images stay unnamed, and it need not be linked.
    enum module_gap (*load_windows_symbols)(const struct file_search *search,
                                            const struct module_identity *identity,
                                            const char *pdb_path, struct symbol_table *table);
};

// Copies `search`. `warnings` must outlive the set.
struct module_set *module_set_create(const struct module_search *search, struct warnings *warnings);
void module_set_destroy(struct module_set *set); // Accepts NULL.
// Finds or adds. Copies `identity`, and touches no file.
struct module *module_set_get(struct module_set *set, const struct module_identity *identity);
// While recording, on the thread that adds: takes out the modules whose numbers are not `mapped`
// and whose files are deleted or long unused. The caller destroys them, before the set.
void module_set_take_obsolete(struct module_set *set, const struct id_map *mapped,
                              bool is_file_ending, module_vec *ret);
void module_destroy(struct module *module);
// Borrows the listing, which serves the modules of its path that have no usable file.
void module_set_add_listing(struct module_set *set, const struct symbol_listing *listing);

const struct module_identity *module_identity(const struct module *module);
uint32_t module_number(const struct module *module); // From 0, in the order of adding.

// The debug file of a Windows image, whose build id is that file's GUID and age.
struct pdb_identity {
    const char *name;
    char id[BUILD_ID_TEXT_BYTES]; // as Breakpad and symbol servers spell it
};

// `id` is a GUID and an age, as they lie in an image. The result borrows from `path`.
struct pdb_identity pdb_identity_of(const struct build_id *id, const char *path);
// Copies `path`.
void module_set_add_pdb(struct module_set *set, const struct build_id *id, const char *path);
bool module_pdb(const struct module *module, struct pdb_identity *ret); // False if it is unknown.

// While recording: takes hold of the file that `pid` has just mapped at [start, end), as that
// process sees it, so that it can still be read once it is deleted, replaced or out of reach.
// Cheap when called again.
void module_hold(struct module *module, uint32_t pid, uint64_t start, uint64_t end);

// Loads now what `module_resolve` would load on first use, for a caller with time to spare.
void module_prepare(struct module *module);

struct symbol {
    const char *name; // as in the binary, without a version; "NAME@plt" for a PLT stub
    uint64_t svma, size;
    bool is_thumb; // on ARM: its instructions are Thumb
};

struct source_frame {
    const char *symbol;        // of an inlined function: its linkage name, else its whole name
    const char *file;          // or NULL
    const char *declared_file; // where the function starts; or NULL
    uint32_t line;             // within this function; 0 if unknown
    uint32_t declared_line;
};

struct native_place {
    enum module_gap gap; // if not GAP_NONE, only `svma` is set
    uint64_t svma;       // the file offset where the segments are unknown
    struct symbol symbol;
    // Innermost first; the last is `symbol` itself. None without debug information.
    const struct source_frame *frames;
    uint32_t frame_count;
};

// Debug information is read only `with_source`. `frames` is allocated in the arena.
void module_resolve(struct module *module, uint64_t offset, bool with_source, struct arena *arena,
                    struct native_place *ret);

// What to show for a place without a symbol, such as "ntdll.dll+0x1a2b", or NULL. Windows images
// have one, since their symbols are rarely at hand.
const char *module_gap_name(const struct module *module, uint64_t offset, struct arena *arena);

struct module_segment {
    uint64_t file_offset, svma, size;
    bool is_executable;
};

struct module_section {
    const char *name;
    uint64_t svma, size;
};

struct module_layout {
    enum architecture architecture;
    const struct module_segment *segments; // all that are loaded
    const struct module_section *sections; // the executable ones
    size_t segment_count, section_count;
};

// From the recording, else from the file. NULL if neither tells, as for the kernel.
const struct module_layout *module_layout(struct module *module);
bool layout_offset_to_svma(const struct module_layout *layout, uint64_t offset, uint64_t *ret);
// The other way. False unless the address is in an executable segment.
bool module_code_offset(struct module *module, uint64_t svma, uint64_t *ret);

// The symbol that starts exactly there. A recording knows those that were sampled, and those that
// its stored functions call or jump to.
bool module_symbol_starting_at(struct module *module, uint64_t svma, struct symbol *ret);

// The source of the instructions from `svma` up to the next range's, or the function's end.
struct source_range {
    uint64_t svma;
    const struct source_frame *frames; // as in `native_place`
    uint32_t frame_count;
};

struct function_code {
    const uint8_t *bytes;              // as many as the symbol's size
    const struct source_range *ranges; // ascending; none without debug information
    size_t range_count;
};

// `symbol` came from this module. False if neither the recording nor the file has its bytes.
bool module_function_code(struct module *module, const struct symbol *symbol, struct arena *arena,
                          struct function_code *ret);
