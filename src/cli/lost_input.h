// Inputs are mapped, so one that shrinks or fails while it is read raises SIGBUS.
#pragma once

// From now on, that ends the process with an error that names the file.
void explain_lost_input(void);
