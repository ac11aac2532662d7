// Programs, libraries and drivers, as mappings.
//
// A mapping's offsets count from the image's base. Its build id is its PDB's GUID and age, as they
// lie in the image, and the log lists the PDB's path under the same id. For an image without them,
// `inode` is its checksum or else its time stamp, and `inode_generation` its size.
#pragma once

#include "base/map.h"
#include "format/etl/lifetimes.h"
#include "format/etl/tasks.h"

struct etl_images {
    const struct etl_session *session;
    struct event_log *log;
    load_event_vec load_events; // their items index `mappings`
    VEC(struct mapping_event) mappings;
    struct history pdbs;       // by process and base: an index into the log's build ids
    struct id_map pdb_of_id;   // the same, by the hash of the id
    struct id_map ntdll_sizes; // by base
};

void images_take(struct etl_images *images, struct etl_event *event);
void images_finish(struct etl_images *images, const struct etl_tasks *tasks);
// Whether the address lies in ntdll.dll, where every thread with user code begins.
bool images_is_in_ntdll(const struct etl_images *images, uint64_t address);
void images_free(struct etl_images *images);
