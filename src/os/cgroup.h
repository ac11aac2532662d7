// Control groups: which processes one holds, and which container a process is in.
#pragma once

#include "base/error.h"

struct cgroup {
    int fd; // its folder
    char *path;
};

// `path` is the folder, or the name that /proc/PID/cgroup has.
bool cgroup_open(struct cgroup *ret, const char *path, struct error *err);
void cgroup_close(struct cgroup *cgroup); // Accepts all zeros.
bool cgroup_is_removed(const struct cgroup *cgroup);
// Appends its processes, and those of all cgroups below it.
void cgroup_list_pids(const struct cgroup *cgroup, u32_vec *ret);

enum { CONTAINER_ID_LENGTH = 64 };

// As Docker, containerd, CRI-O and Podman put it into their cgroups' names.
struct container_id {
    char text[CONTAINER_ID_LENGTH + 1]; // empty outside a container
};

struct container_id container_id_in(const char *cgroups); // the text of /proc/PID/cgroup
bool proc_read_container_id(uint32_t pid, struct container_id *ret);

// Whether we run in a pid namespace other than the machine's.
bool has_own_pid_namespace(void);
// Whether /proc numbers processes as our pid namespace does.
bool proc_has_our_pids(void);
