// What the files of the fuzzer share.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// Returns the path of a file of this name that now holds the bytes.
const char *write_input(const char *name, struct cursor bytes);

// fuzz_timer.c: what a process can send to the timer's socket and write to its mailbox.
void fuzz_timer(struct cursor input, struct warnings *warnings);
// fuzz_machine.c: what the recorder reads of the machine and its processes.
void fuzz_machine(struct cursor input, struct warnings *warnings);
void fuzz_dump_stream(struct cursor input);
// fuzz_in_process.c: what our libraries read inside the profiled process.
void fuzz_in_process(struct cursor input, struct warnings *warnings);
// fuzz_cpython.c: a CPython's memory.
void fuzz_cpython(struct cursor input, struct warnings *warnings);
// fuzz_dotnet.c: an assembly and its PDB, and a .NET's memory.
void fuzz_dotnet(struct cursor input, struct warnings *warnings);
// fuzz_hotspot.c: a JVM's memory.
void fuzz_hotspot(struct cursor input, struct warnings *warnings);
// fuzz_v8.c: a Node's memory.
void fuzz_v8(struct cursor input, struct warnings *warnings);
// fuzz_ruby.c and fuzz_php.c: their memory.
void fuzz_ruby(struct cursor input, struct warnings *warnings);
void fuzz_php(struct cursor input, struct warnings *warnings);
