// Spins for argv[1] milliseconds through templates, methods and a lambda, all inlined.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <vector>

namespace
{
struct Mixer {
    unsigned state;
    unsigned next()
    {
        return state = state * 1664525 + 1013904223;
    }
};
} // namespace

namespace work
{
template <typename T> __attribute__((noinline)) T spin(long milliseconds)
{
    Mixer mixer{1};
    std::vector<T> values(20000);
    while (std::clock() < milliseconds * (CLOCKS_PER_SEC / 1000)) {
        std::generate(values.begin(), values.end(), [&] { return mixer.next(); });
        std::sort(values.begin(), values.end(), [](T a, T b) { return a > b; });
    }
    return values[0];
}
} // namespace work

int main(int argc, char **argv)
{
    return work::spin<unsigned>(argc > 1 ? std::atol(argv[1]) : 0) == 1;
}
