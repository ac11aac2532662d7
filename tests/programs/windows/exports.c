// A DLL in which each exported function is followed by one that is not.
#ifdef _WIN32
#define EXPORT __attribute__((dllexport, noinline))
#else
#define EXPORT
#endif

EXPORT int leaf(int x);
EXPORT int caller(int x);
__attribute__((noinline)) int after_leaf(int x);
__attribute__((noinline)) int after_caller(int x);

int leaf(int x)
{
    return x * x + 7;
}

int after_leaf(int x)
{
    return x * x + 9;
}

int caller(int x)
{
    return after_leaf(x) * after_caller(x);
}

int after_caller(int x)
{
    return x * x + 11;
}
