// With frame pointers in all but leaves: main calls `middle`, which calls a leaf that has no frame.
static volatile long sink;

__attribute__((noinline)) static void leaf(void)
{
    for (int i = 0; i < 1000000; i++)
        sink++;
}

__attribute__((noinline)) static void middle(void)
{
    leaf();
    sink++;
}

int main(void)
{
    for (int i = 0; i < 150; i++)
        middle();
    return 0;
}
