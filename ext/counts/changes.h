// Tells a change from noise. Two sides, the current one and the baseline, each ran the same work once or more. Each row
// of one event gets an interval for the change in its mean period, and is significant if that leaves out zero.
// docs/comparing.md has the method and the reasons for it.
#pragma once

#include "base/vector.h"

enum side { CURRENT, BASELINE, SIDE_COUNT };

// A row's figures over the runs of one side. A run in which it has no sample counts as zero.
struct spread {
    int64_t samples;
    double mean;    // of the periods
    double squares; // the sum of their squared distances from the mean
};

// `runs` includes this one.
void spread_add_run(struct spread *spread, size_t runs, int64_t samples, int64_t period);

struct change {
    struct spread sides[SIDE_COUNT];
    double low, high; // the result
};
typedef VECTOR(struct change *) change_list;

enum change_basis {
    BASIS_COUNTS,           // too few runs to show their spread
    BASIS_RUNS,             // the machine may have drifted between the sides
    BASIS_ALTERNATING_RUNS, // any drift falls on both sides
};

struct experiment {
    size_t runs[SIDE_COUNT];
    bool alternates;
    size_t events; // which share the chance of a false alarm
};

enum change_basis experiment_basis(const struct experiment *experiment);
// Fills in the intervals of all the rows of one event, and of their total.
bool changes_estimate(const struct experiment *experiment, const change_list *rows, struct change *total);
