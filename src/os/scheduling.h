// How the calling thread is scheduled.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Asks to run as soon as it is woken, as far as the user may.
void ask_for_prompt_turns(void);
// False, with errno set, if it may not run there.
bool pin_to_cpu(uint32_t number);
