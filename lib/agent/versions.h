// Which JVMs are read, and which may get the agent instead. The preloaded library uses this too.
#pragma once

// The releases of Java whose frames the reader knows.
enum { OLDEST_HOTSPOT = 8, NEWEST_HOTSPOT = 25 };

// Parts of the options with which a JVM writes an archive of its classes.
#define ARCHIVE_OPTIONS                                                                            \
    "ArchiveClassesAtExit", "-Xshare:dump", "+AutoCreateSharedArchive", "+RecordDynamicDumpInfo",  \
        "+DumpSharedSpaces", "AOTMode=", "AOTCacheOutput"
