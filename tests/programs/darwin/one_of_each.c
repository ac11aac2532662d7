// Reports one piece of code and one marker.
#ifdef __APPLE__

#include <jitsight/jit.h>

int main(void)
{
    static const uint8_t bytes[4];
    jitsight_start(NULL);
    jitsight_code_load(
        &(struct jitsight_code){sizeof(struct jitsight_code), "f", bytes, sizeof bytes});
    jitsight_mark_instant(JITSIGHT_SCHEMA_GENERIC, "m", NULL, NULL);
    return jitsight_error();
}

#endif
