// The filter of `--no-native`: stacks in the program's own terms, without the runtime and the
// system that work for it.
#pragma once

#include "profile/profile.h"

// Takes native code, stubs and bytecode handlers out of each stack that holds generated code, so
// that their time counts in the function that called them. Of the other stacks, those of the
// collector, the compiler and loading become one frame each: "[gc]", "[compiler]" and "[loading]".
// Sets `with_native`.
void keep_program_frames(struct profile *profile);
