// Names the locations whose frames came named. Their names win over the files on this disk, which
// are kept for sections and instructions only where they agree with the text.
#pragma once

#include "profile/functions.h"

// `is_used` is by location; NULL if all are. Those left without frames need naming as any other.
void symbolize_text(struct function_table *functions, const bool *is_used, bool with_inlines);
