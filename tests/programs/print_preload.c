// Prints LD_PRELOAD. Built for several C libraries and sanitizers.
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    const char *list = getenv("LD_PRELOAD");
    printf("[%s]\n", list ? list : "");
    return 0;
}
