// How far a normal or a Student's t variable strays by chance.
#pragma once

// The x for which |X| > x with probability `chance`, which is above 0 and at most 0.5.
double normal_limit(double chance);
// The same with `freedom` degrees of freedom, which is at least 1 and need not be whole.
double student_limit(double chance, double freedom);
