#include "base/distributions.h"

#include <math.h>

enum { MOST_STEPS = 50, MOST_TERMS = 2000 };
static const double PRECISION = 1e-9;

// Newton's method on the logarithm of the tail, which is concave, from a start that is known to be too far out.
double normal_limit(double chance)
{
    double x = sqrt(-2 * log(chance));
    for (int i = 0; i < MOST_STEPS; i++) {
        double tail = erfc(x / M_SQRT2);
        double density = exp(-x * x / 2) * sqrt(2 / M_PI);
        double step = log(tail / chance) * tail / density;
        x += step;
        if (fabs(step) < PRECISION)
            break;
    }
    return x;
}

// 1 / (1 + d1 / (1 + d2 / (1 + ...))), the continued fraction of the incomplete beta function I_x(a, b), by Lentz's
// method. It converges quickly while x < (a + 1) / (a + b + 2).
static double beta_fraction(double x, double a, double b)
{
    double value = 1, numerators = 1, denominators = 0;
    for (int term = 1; term < MOST_TERMS; term++) {
        int m = term / 2;
        double d = x / ((a + term - 1) * (a + term));
        d *= term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        numerators = 1 + d / numerators;
        denominators = 1 / (1 + d * denominators);
        value *= numerators * denominators;
        if (term % 2 && fabs(numerators * denominators - 1) < PRECISION / 100)
            break;
    }
    return 1 / value;
}

// lgamma itself writes to a global.
static double log_beta(double a, double b)
{
    int sign;
    return lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
}

// The chance that |T| > t is I_x(freedom / 2, 1 / 2), where x = freedom / (freedom + t * t). Against log t, its
// logarithm is nearly straight, so Newton's method takes a few steps even where the tail is heavy.
double student_limit(double chance, double freedom)
{
    double a = freedom / 2, b = 0.5, scale = log_beta(a, b);
    double t = normal_limit(chance);
    for (int i = 0; i < MOST_STEPS; i++) {
        double x = freedom / (freedom + t * t);
        double front = exp(a * log(x) + b * log1p(-x) - scale); // t times the density
        double tail = front * beta_fraction(x, a, b) / a;
        if (x > (a + 1) / (a + b + 2))
            tail = 1 - front * beta_fraction(1 - x, b, a) / b;
        double step = log(tail / chance) * tail / (2 * front);
        t *= exp(step);
        if (fabs(step) < PRECISION)
            break;
    }
    return t;
}
