// Only a command that reads a profile may wait for the network. A recording never does.
#pragma once

// Lets debuginfod be asked, and says on standard error what is being waited for.
void allow_downloads(void);
