// Inlined functions for which GCC writes no linkage name.
namespace outer
{
namespace
{
struct Mixer {
    unsigned next(unsigned state)
    {
        return state * 1664525 + 1013904223;
    }
};
} // namespace

template <typename Step> unsigned repeat(unsigned state, Step step)
{
    while (state % 1000)
        state = step(state);
    return state;
}

extern "C" inline unsigned plain(unsigned state)
{
    return state * state >> 3;
}

static unsigned spin(unsigned seed)
{
    return repeat(seed, [](unsigned state) { return plain(Mixer().next(state)) ^ state / 7; });
}
} // namespace outer

int main(int argc, char **)
{
    return outer::spin(argc) == 1;
}
