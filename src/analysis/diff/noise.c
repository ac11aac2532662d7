#include "analysis/diff/noise.h"

#include "base/memory.h"
#include "base/sort.h"

#include <math.h>
#include <string.h>

// A tail's terms only shrink, so the sum stops when they no longer matter.
#define NEGLIGIBLE 1e-12
// Folded stacks may state any count. This bounds the work of a sum.
enum { MAX_TERMS = 1 << 20 };

static double log_factorial(double n)
{
    int sign;
    return lgamma_r(n + 1, &sign);
}

static double log_choose(double n, double k)
{
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k);
}

// The probability that at most `a` of the `a + b` samples are among the `all_a`.
static double hypergeometric_tail(double a, double all_a, double b, double all_b)
{
    double term =
        exp(log_choose(all_a, a) + log_choose(all_b, b) - log_choose(all_a + all_b, a + b));
    double sum = 0;
    for (unsigned i = 0; i < MAX_TERMS && term > sum * NEGLIGIBLE; i++) {
        sum += term;
        term *= (a - i) * (all_b - b - i) / ((all_a - a + i + 1) * (b + i + 1));
    }
    return sum;
}

double p_of_shares(uint64_t a, uint64_t all_a, uint64_t b, uint64_t all_b)
{
    if (!all_a || !all_b)
        return 1;
    double tail = (double)a / (double)all_a < (double)b / (double)all_b
                      ? hypergeometric_tail((double)a, (double)all_a, (double)b, (double)all_b)
                      : hypergeometric_tail((double)b, (double)all_b, (double)a, (double)all_a);
    return fmin(1, 2 * tail);
}

static double binomial_tail(double a, double b, double chance)
{
    double term = exp(log_choose(a + b, a) + a * log(chance) + b * log1p(-chance)), sum = 0;
    for (unsigned i = 0; i < MAX_TERMS && term > sum * NEGLIGIBLE; i++) {
        sum += term;
        term *= (a - i) * (1 - chance) / ((b + i + 1) * chance);
    }
    return sum;
}

double p_of_counts(uint64_t a, uint64_t b, double chance_of_a)
{
    if (!(chance_of_a > 0 && chance_of_a < 1))
        return 1;
    double tail = (double)a < ((double)a + (double)b) * chance_of_a
                      ? binomial_tail((double)a, (double)b, chance_of_a)
                      : binomial_tail((double)b, (double)a, 1 - chance_of_a);
    return fmin(1, 2 * tail);
}

void correct_for_many(double *p_values, size_t count)
{
    AUTO_FREE struct sort_entry *order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        order[i].id = (uint32_t)i;
        memcpy(&order[i].key, &p_values[i], sizeof(double)); // positive ones sort as their bits do
    }
    sort_by_key(order, count);
    double highest = 0;
    for (size_t rank = 0; rank < count; rank++) {
        double *p = &p_values[order[rank].id];
        highest = fmax(highest, fmin(1, *p * (double)(count - rank)));
        *p = highest;
    }
}
