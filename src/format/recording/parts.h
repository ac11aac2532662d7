// What a recording adds to perf.data, in records of the type that perf skips. docs/file-format.md
// describes each part. Numbers here are stored, so they never change.
#pragma once

#define RECORDING_MAGIC "JITS"

// Raised only when older readers would misread a file; a new kind of part needs no new version.
enum { RECORDING_FORMAT_VERSION = 1 };

// body = magic:4 kind:u16 version:u8 is_continued:u8 size:u32 payload padding
enum { PART_VERSION = 1 };

enum part_kind {
    PART_FORMAT = 1,
    PART_SAMPLES_FOLLOW = 2,
    PART_DESCRIPTION = 3,
    PART_CODE = 4,
    PART_CODE_END = 5,
    PART_SYMBOLS = 6,
    PART_MARKERS = 7,
    PART_CLOCK_PAIR = 8,
    PART_NOTE = 9,
    PART_END = 10,
    PART_SCRIPT = 19,
    PART_NAMED_FRAMES = 20,
    PART_FRAME_DETAILS = 21,
    PART_OBJECT_TYPES = 30,
};
