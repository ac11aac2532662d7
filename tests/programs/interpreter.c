// A small interpreter with a function for each opcode. op_mix is the hottest, all of it in the
// inlined `scramble`; op_call spends its time in `helper`, and op_eval in another handler.
#include <stdint.h>
#include <time.h>

#define APART __attribute__((noinline))

static inline __attribute__((always_inline)) uint64_t scramble(uint64_t x, uint64_t rounds)
{
    for (uint64_t i = 0; i < rounds; i++)
        x = (x * 31 + i) ^ (x >> 7); // the hot line
    return x;
}

static APART uint64_t helper(uint64_t x)
{
    for (uint64_t i = 0; i < 20000; i++)
        x = (x * 37 + i) ^ (x >> 5);
    return x;
}

static APART uint64_t op_mix(uint64_t x)
{
    return scramble(x, 30000);
}

static APART uint64_t op_call(uint64_t x)
{
    return helper(x) + 1;
}

static APART uint64_t op_eval(uint64_t x)
{
    return op_mix(x) + 1;
}

int main(void)
{
    static uint64_t (*const volatile program[])(uint64_t) = {op_mix, op_call, op_eval};
    uint64_t x = 1;
    while (clock() < CLOCKS_PER_SEC * 4 / 10)
        for (unsigned step = 0; step < 30; step++)
            x = program[step % 3](x);
    return x == 0;
}
