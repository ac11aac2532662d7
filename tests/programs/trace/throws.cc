// shop::checkout catches what is thrown two calls below it, and then calls recover.
// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): GCC builds it
#define TRACED __attribute__((noipa))

namespace shop
{
volatile int count;

TRACED void charge()
{
    throw 1;
}

TRACED void pay()
{
    charge();
    count = 1;
}

TRACED void recover()
{
    count = 2;
}

TRACED void checkout()
{
    try {
        pay();
    } catch (int) {
        recover();
    }
}
} // namespace shop

int main()
{
    shop::checkout();
    shop::checkout();
}
