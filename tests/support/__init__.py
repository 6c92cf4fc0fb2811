"""Tools that make recordings, so that no test needs a PMU."""
