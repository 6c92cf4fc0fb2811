#include "counts/changes.h"

#include "base/distributions.h"

#include <math.h>

// The chance that anything in a diff of unchanged programs is called significant, and how it is shared out: a part to
// the total, a part evenly to the rows, and the rest to the rows by their size, so that a long tail costs little.
static const double FALSE_ALARM = 0.05, TOTAL_PART = 0.25, EVEN_PART = 0.25, SIZED_PART = 0.5;
// The most that the machine is taken to have drifted: as a factor when no spread is known, and else in standard
// deviations of the runs' totals.
static const double MOST_DRIFT_FACTOR = 1.2, MOST_DRIFT_DEVIATIONS = 2;
// Half of a normal variable's values are within this many standard deviations.
static const double MEDIAN_DEVIATION = 0.6745;

enum { LEAST_RUNS_FOR_SPREAD = 4, LEAST_SAMPLES_OF_WITNESS = 40, LEAST_WITNESSES_OF_SCATTER = 5 };

// What the rows together show about the noise. Both are logarithms of ratios.
struct noise {
    double drift;   // by which all rows moved
    double scatter; // the standard deviation of a row about that, beyond what its counts explain
};

// Welford's method, which keeps a small spread of large numbers exact.
void spread_add_run(struct spread *spread, size_t runs, int64_t samples, int64_t period)
{
    double distance = (double)period - spread->mean;
    spread->samples = (int64_t)((uint64_t)spread->samples + (uint64_t)samples);
    spread->mean += distance / (double)runs;
    spread->squares += distance * ((double)period - spread->mean);
}

enum change_basis experiment_basis(const struct experiment *experiment)
{
    if (experiment->runs[CURRENT] + experiment->runs[BASELINE] < LEAST_RUNS_FOR_SPREAD)
        return BASIS_COUNTS;
    return experiment->alternates ? BASIS_ALTERNATING_RUNS : BASIS_RUNS;
}

static double square(double x)
{
    return x * x;
}

static double mean_size(const struct change *row)
{
    return (row->sides[CURRENT].mean + row->sides[BASELINE].mean) / 2;
}

// Of the change, if samples fall as a Poisson process. It is worked out from each side's own count and from both
// together, and the larger is taken: a side with few samples or none says little about its own noise.
static double counting_variance(const struct change *row, const struct change *total)
{
    double apart = 0, samples = 0, samples_per_period = 0, period_per_sample = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct spread *own = &row->sides[side];
        const struct spread *guide = own->samples ? own : &total->sides[side];
        if (guide->samples <= 0 || guide->mean <= 0)
            continue;
        double weight = guide->mean / (double)guide->samples; // what one sample adds to the side's mean
        apart += own->mean * weight;
        samples += (double)own->samples;
        samples_per_period += 1 / weight;
        period_per_sample += weight;
    }
    return samples ? fmax(apart, samples / samples_per_period * period_per_sample) : 0;
}

// The variance of one run's period. A side with one run borrows the other's, in proportion if its own period is larger.
static double run_variance(const struct experiment *experiment, const struct change *row, enum side side)
{
    if (experiment->runs[side] > 1)
        return row->sides[side].squares / (double)(experiment->runs[side] - 1);
    const struct spread *other = &row->sides[!side];
    if (experiment->runs[!side] == 1 || other->mean <= 0)
        return 0;
    double variance = other->squares / (double)(experiment->runs[!side] - 1);
    return variance * square(fmax(1, row->sides[side].mean / other->mean));
}

// Half the width of Welch's interval.
static double margin_by_runs(const struct experiment *experiment, const struct change *row, double chance)
{
    double current_runs = (double)experiment->runs[CURRENT], baseline_runs = (double)experiment->runs[BASELINE];
    double current = run_variance(experiment, row, CURRENT) / current_runs;
    double baseline = run_variance(experiment, row, BASELINE) / baseline_runs;
    double variance = current + baseline;
    if (variance <= 0)
        return 0;
    if (experiment_basis(experiment) == BASIS_COUNTS)
        return normal_limit(chance) * sqrt(variance);
    double freedom = current_runs + baseline_runs - 2;
    if (current_runs > 1 && baseline_runs > 1)
        freedom = square(variance) / (square(current) / (current_runs - 1) + square(baseline) / (baseline_runs - 1));
    return student_limit(chance, freedom) * sqrt(variance);
}

// A row with enough samples for its ratio to mean something.
static bool is_witness(const struct change *row)
{
    const struct spread *current = &row->sides[CURRENT], *baseline = &row->sides[BASELINE];
    return current->mean > 0 && baseline->mean > 0 &&
           (double)current->samples + (double)baseline->samples >= LEAST_SAMPLES_OF_WITNESS;
}

static double log_ratio(const struct change *row)
{
    return log(row->sides[CURRENT].mean / row->sides[BASELINE].mean);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

// Of two middle numbers, it gives the one nearer to zero, or zero if that lies between them.
static double cautious_median(double *numbers, size_t count)
{
    if (!count)
        return 0;
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    return fmin(fmax(0, numbers[(count - 1) / 2]), numbers[count / 2]);
}

static double most_drift(const struct experiment *experiment, const struct change *total)
{
    if (experiment_basis(experiment) == BASIS_COUNTS)
        return log(MOST_DRIFT_FACTOR);
    if (experiment_basis(experiment) == BASIS_ALTERNATING_RUNS)
        return 0;
    double relative_variance = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (total->sides[side].mean > 0)
            relative_variance += run_variance(experiment, total, side) / square(total->sides[side].mean) / SIDE_COUNT;
    return MOST_DRIFT_DEVIATIONS * sqrt(relative_variance);
}

// Most rows are taken to be unchanged, so medians show the noise and pass over the few that did change.
static bool measure_noise(const struct experiment *experiment, const change_list *rows, const struct change *total,
                          struct noise *noise)
{
    LOCAL_VECTOR(double, numbers);
    vector_each (row, rows)
        if (is_witness(*row) && !vector_push(&numbers, log_ratio(*row)))
            return false;
    double common = cautious_median(numbers.items, numbers.count);
    double limit = most_drift(experiment, total);
    *noise = (struct noise){.drift = fmin(fmax(common, -limit), limit)};
    if (experiment_basis(experiment) != BASIS_COUNTS || numbers.count < LEAST_WITNESSES_OF_SCATTER)
        return true;
    // For each witness, the added variance that would put it exactly at the median distance.
    numbers.count = 0;
    vector_each (row, rows) {
        if (!is_witness(*row))
            continue;
        double by_counts = 1 / (double)(*row)->sides[CURRENT].samples + 1 / (double)(*row)->sides[BASELINE].samples;
        numbers.items[numbers.count++] = square((log_ratio(*row) - common) / MEDIAN_DEVIATION) - by_counts;
    }
    noise->scatter = sqrt(fmax(0, cautious_median(numbers.items, numbers.count)));
    return true;
}

// The interval covers the change both as it was measured and with the drift taken out.
static void set_interval(const struct experiment *experiment, struct change *row, double variance, double drift,
                         double chance)
{
    chance *= FALSE_ALARM / (double)experiment->events;
    double margin = fmax(normal_limit(chance) * sqrt(variance), margin_by_runs(experiment, row, chance));
    double measured = row->sides[CURRENT].mean - row->sides[BASELINE].mean;
    double without_drift = row->sides[CURRENT].mean - row->sides[BASELINE].mean * exp(drift);
    row->low = fmin(measured, without_drift) - margin;
    row->high = fmax(measured, without_drift) + margin;
}

bool changes_estimate(const struct experiment *experiment, const change_list *rows, struct change *total)
{
    struct noise noise;
    if (!measure_noise(experiment, rows, total, &noise))
        return false;
    double total_variance = counting_variance(total, total);
    vector_each (item, rows) {
        struct change *row = *item;
        double scatter_variance = square(noise.scatter * mean_size(row));
        double share = mean_size(total) > 0 ? fmin(fmax(mean_size(row) / mean_size(total), 0), 1) : 0;
        set_interval(experiment, row, counting_variance(row, total) + scatter_variance, noise.drift,
                     EVEN_PART / (double)rows->count + SIZED_PART * share);
        total_variance += scatter_variance;
    }
    set_interval(experiment, total, total_variance, noise.drift, TOTAL_PART);
    return true;
}
