// Decides which code is the program's, and the activity of each location and sample.
#pragma once

#include "profile/profile.h"

// After `symbolize`.
void decide_activities(struct profile *profile);
