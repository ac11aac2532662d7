// Whether a difference between two counts of samples is more than chance. Each test is exact and
// two-sided, and gives the probability of so large a difference where nothing changed.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Fisher's test: `a` of `all_a` samples against `b` of `all_b`.
double p_of_shares(uint64_t a, uint64_t all_a, uint64_t b, uint64_t all_b);
// The binomial test: each of the `a + b` samples falls to the first with `chance_of_a`.
double p_of_counts(uint64_t a, uint64_t b, double chance_of_a);

// Holm's correction, in place. Where nothing changed, the chance that any of them is then below
// some level is at most that level.
void correct_for_many(double *p_values, size_t count);
