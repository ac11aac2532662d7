// A library that `calls load` opens.
void late(void);

static volatile int count;

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
__attribute__((noipa)) static void late_helper(void)
{
    count++;
}

void late(void)
{
    late_helper();
    count++;
}
