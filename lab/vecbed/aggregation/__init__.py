"""From a run's rows to its totals, percentiles and series, in fixed memory."""
