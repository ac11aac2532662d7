// Where a runtime's locks are written in its own language, every wait ends in the same few
// functions of its library, which do not tell one waiter from another.
#pragma once

#include "profile/profile.h"

// Ends the stack of each sample of LOCK_EVENT at the function that asked for the lock.
void end_stacks_at_waiters(struct profile *profile);
