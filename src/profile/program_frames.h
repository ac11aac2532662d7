// The filter of `--no-native`: stacks in the program's own terms, without the runtime and the
// system that work for it.
#pragma once

#include "profile/profile.h"

// Takes native code, stubs and bytecode handlers out of each stack that holds generated code, so
// that their time counts in the function that called them. A runtime's other stacks become one
// frame for each activity, such as "[gc]". Sets `with_native`.
void keep_program_frames(struct profile *profile);
