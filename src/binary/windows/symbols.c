#include "binary/windows/symbols.h"

#include "base/text.h"
#include "binary/windows/breakpad.h"
#include "binary/windows/pe_exports.h"

#include <ctype.h>
#include <strings.h>

struct lookup {
    const struct module_identity *identity;
    const char *root;
    struct warnings *warnings;
    struct symbol_table *table;
    struct buffer *rejection; // of the first file of another build
};

static bool map_path(const char *path, struct mapped_file *ret)
{
    AUTO_CLOSE int fd = open_regular(path, NULL);
    return fd >= 0 && map_descriptor(fd, path, ret, NULL);
}

static void reject(struct lookup *lookup, const char *path, const char *cause)
{
    if (!lookup->rejection->count)
        buffer_format(lookup->rejection, "%s: %s", path, cause);
}

static bool is_recorded_image(const struct module_identity *identity, const struct pe_file *pe)
{
    if (identity->build_id.size)
        return build_id_equal(&identity->build_id, &pe->pdb_id);
    return identity->inode && identity->inode == (pe->checksum ? pe->checksum : pe->stamp) &&
           identity->inode_generation == pe->image_size;
}

static bool try_breakpad(struct lookup *lookup, const char *path, const struct pdb_identity *pdb)
{
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    if (!map_path(path, &file))
        return false;
    AUTO_FREE char *id = breakpad_id(&file);
    if (id && strcasecmp(id, pdb->id) == 0) {
        breakpad_symbols(&file, path, lookup->warnings, lookup->table);
        return true;
    }
    AUTO_FREE char *cause = id ? xasprintf("its id is %s, but %s was traced", id, pdb->id)
                               : xstrdup("does not start with Breakpad's MODULE line");
    reject(lookup, path, cause);
    return false;
}

static int stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return (int)(dot ? (size_t)(dot - name) : strlen(name));
}

static bool seek_breakpad(struct lookup *lookup, const struct build_id *id, const char *pdb_path)
{
    const char *image = path_basename(lookup->identity->path);
    struct pdb_identity pdb = pdb_identity_of(id, pdb_path ? pdb_path : image);
    AUTO_FREE char *name = xasprintf("%.*s.sym", stem_length(pdb.name), pdb.name);
    AUTO_FREE char *in_store = xasprintf("%s/%s/%s/%s", lookup->root, pdb.name, pdb.id, name);
    AUTO_FREE char *by_pdb = xasprintf("%s/%s", lookup->root, name);
    AUTO_FREE char *by_image = xasprintf("%s/%.*s.sym", lookup->root, stem_length(image), image);
    return try_breakpad(lookup, in_store, &pdb) || try_breakpad(lookup, by_pdb, &pdb) ||
           try_breakpad(lookup, by_image, &pdb);
}

static bool try_image(struct lookup *lookup, const char *relative_path)
{
    AUTO_FREE char *path = xasprintf("%s/%s", lookup->root, relative_path);
    CLEANUP(mapped_file_close) struct mapped_file image = {0};
    if (!map_path(path, &image))
        return false;
    struct pe_file pe;
    bool is_image = pe_file_read(image.data, image.size, &pe);
    if (!is_image || !is_recorded_image(lookup->identity, &pe)) {
        reject(lookup, path, is_image ? "is not the build that was traced" : "is no Windows image");
        return false;
    }
    // A trace that was never merged names no PDB, but the image does.
    if (lookup->identity->build_id.size || !pe.pdb_path ||
        !seek_breakpad(lookup, &pe.pdb_id, pe.pdb_path))
        pe_file_exports(&pe, lookup->table);
    return true;
}

// Windows spells one file in any case, so lower case is tried too.
static bool seek_image(struct lookup *lookup)
{
    const char *recorded = lookup->identity->path;
    AUTO_FREE char *path = xstrdup(strchr(recorded, '\\') + 1);
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    if (try_image(lookup, path) || try_image(lookup, path_basename(path)))
        return true;
    for (char *at = path; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return try_image(lookup, path) || try_image(lookup, path_basename(path));
}

enum module_gap windows_symbols_load(const struct file_search *search,
                                     const struct module_identity *identity, const char *pdb_path,
                                     struct symbol_table *table)
{
    CLEANUP(buffer_free) struct buffer rejection = {0};
    struct lookup lookup = {identity, search->options.symfs, search->warnings, table, &rejection};
    if (!lookup.root)
        return GAP_NO_FILE;
    if ((identity->build_id.size && seek_breakpad(&lookup, &identity->build_id, pdb_path)) ||
        seek_image(&lookup))
        return GAP_NONE;
    if (!rejection.count)
        return GAP_NO_FILE;
    warn_of(search->warnings, "%s, so it is not used", buffer_text(&rejection));
    return GAP_WRONG_FILE;
}
