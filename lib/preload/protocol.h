// What the recorder's runtime setup and the preloaded library agree on.
#pragma once

#define PRELOAD_LIBRARY "libjitsight-preload.so"
#define TIMER_LIBRARY "libjitsight-timer.so" // takes its place, and does its work too
#define HOOKS_LIBRARY_PREFIX "libjitsight-hooks"
#define HOOKS_LIBRARY HOOKS_LIBRARY_PREFIX ".so"             // likewise, for both
#define HOOKS_AGENT_LIBRARY HOOKS_LIBRARY_PREFIX "-agent.so" // for a JVM that runs already
#define AGENT_LIBRARY "libjitsight-agent.so"                 // in the same folder

// "DEVICE:INODE:PATH". PATH is the scratch folder, and the numbers identify the folder around it:
// where they match and PATH is gone, the recording is over; where they differ, PATH is hidden.
#define SCRATCH_VARIABLE "JITSIGHT_SCRATCH"
#define TIMER_VARIABLE "JITSIGHT_TIMER" // as timer/protocol.h describes it
#define HOOKS_VARIABLE "JITSIGHT_HOOKS" // as hooks/protocol.h does

// The recorder puts this file in the scratch folder if it will not, or may not, read memory.
#define NO_READERS_FILE "no-readers"

// In the scratch folder, a process makes a folder "RUNTIME.XXXXXX" for its files. What else the
// recorder should know, it tells by a note: an empty file with one of these names, or one that a
// descriptor explains. Where that cannot be made, it maps a memfd as code instead, whose name is
// the note's after this prefix.
#define MAPPED_NOTE_PREFIX "jitsight-"
#define NOTE_SECOND_RUNTIME "off-second-runtime"
#define NOTE_UNREACHABLE "off-unreachable"
#define NOTE_DISK_FULL "disk-full"
#define NOTE_SIZE_LIMIT "size-limit"
// These two are followed by the program's base name.
#define NOTE_STATIC "off-static-"
#define NOTE_FOREIGN "off-foreign-"
