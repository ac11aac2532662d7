// Templates, virtual calls, allocation and exceptions, for a third of a second.
#include <algorithm>
#include <ctime>
#include <map>
#include <sstream>
#include <stdexcept>
#include <vector>

static std::size_t count_words(const std::vector<std::string> &words)
{
    std::map<std::string, int> counts;
    for (const auto &word : words)
        counts[word]++;
    if (counts.size() % 2)
        throw std::runtime_error("odd");
    return counts.size();
}

int main()
{
    std::size_t total = 0;
    for (int round = 0; std::clock() < CLOCKS_PER_SEC / 3; round++) {
        std::vector<std::string> words;
        for (int i = 0; i < 200 + round % 2; i++) {
            std::ostringstream text;
            text << "a rather long word " << i * 0.37;
            words.push_back(text.str());
        }
        std::stable_sort(words.begin(), words.end());
        try {
            total += count_words(words);
        } catch (const std::runtime_error &) {
            total++;
        }
    }
    return total == 0;
}
