// Apart from fuzz.h, since preload/preload.h cannot be included beside the program's headers.
#pragma once

// Asks as each runtime would that has these arguments and this environment. There is at least one.
void ask_for_switches(char **words);
