// The exports that are one stream of bytes.
#pragma once

#include "output/export/origin.h"

#include <stdio.h>

// Folded stacks, the input of flame graph tools: "root;caller;leaf COUNT".
void write_folded(FILE *out, const struct profile *profile);
// The Firefox Profiler's processed format. The profile must have kept its times.
void write_firefox(FILE *out, const struct profile *profile);
// speedscope's own format, with one profile for each thread. It needs the times too.
void write_speedscope(FILE *out, const struct profile *profile);
// pprof's profile.proto: the bare message, which the caller compresses.
void write_pprof(FILE *out, const struct profile *profile);
// OpenTelemetry's ProfilesData, whose bytes are also those of an ExportProfilesServiceRequest.
void write_otlp(FILE *out, const struct profile *profile);
// Those two for a store. pprof's then has no addresses, and the labels of processes, not of
// threads.
void write_labelled_pprof(FILE *out, const struct profile *profile,
                          const struct labelling *labelling);
void write_labelled_otlp(FILE *out, const struct profile *profile,
                         const struct labelling *labelling);
// V8's .cpuprofile. It needs the times, for the order of the samples.
void write_cpuprofile(FILE *out, const struct profile *profile);
void write_flame_graph(FILE *out, const struct profile *profile); // As an SVG.
// One binary's profile, as `llvm-bolt -data` takes it. It needs branches, and no inlined functions.
// `library` is as in `heatmap --library`; NULL is the hottest. Writes nothing on failure.
bool write_bolt(FILE *out, const struct profile *profile, const char *library, struct error *err);
