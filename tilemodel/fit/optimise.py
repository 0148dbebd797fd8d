"""Choose the constants: first to match the times, then to put each problem's fastest configuration first."""

import numpy as np
from scipy.optimize import least_squares, minimize

from tilemodel.fit.timings import Floats, Timings, rows_of
from tilemodel.models.speed.calibration import limits_of
from tilemodel.models.speed.rules import Constants, time_us
from tilemodel.models.speed.work import Work

START = Constants(80, 50, 200, 500, 2, 10, 10, 500, 5, 60, 5000, 4)
# An SM takes at most 64 bytes a clock from L2, and no clock is much above 2 GHz. Left free, the fit goes past that.
_PORT_BYTES_PER_NS = 128
_CEILINGS = {"l2_bytes_per_ns": _PORT_BYTES_PER_NS, "store_bytes_per_ns": _PORT_BYTES_PER_NS}
_LOG_BOUNDS = np.log([(limits_of(name)[0], _CEILINGS.get(name, limits_of(name)[1])) for name in Constants._fields])

_PULL_TO_START = 0.006  # holds a constant in place where the timings say nothing about it
_SHARED_ERROR_FORGIVEN = 0.7  # an error that all of a problem's rows share does not change their order
_CONTENDER_LOG_GAP = 0.5  # a row this much slower than the best counts half
_TIE_LOG_GAP = 0.02  # estimates this close are both "picked", which makes regret smooth enough to descend
_ITERATIONS = 25


def predicted_us(work: Work, constants: Constants) -> Floats:
    return np.asarray(time_us(work, constants))


def fit_constants(timings: Timings, work: Work) -> Constants:
    groups, log_times, log_start = timings.groups, np.log(timings.times_us), np.log(START)
    log_gaps = log_times - timings.least(log_times)
    weights = 1 / (1 + (log_gaps / _CONTENDER_LOG_GAP) ** 2)
    row_scales = np.sqrt(weights / weights.sum())

    def mean_by_problem(values: Floats, by: Floats) -> Floats:
        return np.bincount(groups, values * by) / np.bincount(groups, by)

    def log_estimates(log_constants: Floats) -> Floats:
        return np.log(predicted_us(work, Constants(*np.exp(log_constants))))

    def residuals(log_constants: Floats, estimates: Floats) -> Floats:
        errors = estimates - log_times
        errors -= _SHARED_ERROR_FORGIVEN * mean_by_problem(errors, weights)[groups]
        return np.concatenate([errors * row_scales, _PULL_TO_START * (log_constants - log_start)])

    def regret_and_error(log_constants: Floats) -> float:
        estimates = log_estimates(log_constants)
        chances = np.exp((timings.least(estimates) - estimates) / _TIE_LOG_GAP)
        return float(mean_by_problem(log_gaps, chances).mean() + np.sum(residuals(log_constants, estimates) ** 2))

    def errors_of(log_constants: Floats) -> Floats:
        return residuals(log_constants, log_estimates(log_constants))

    low, high = _LOG_BOUNDS.T
    matched = least_squares(errors_of, log_start, bounds=(low, high), max_nfev=_ITERATIONS)
    bounds = list(zip(low, high, strict=True))
    ranked = minimize(regret_and_error, matched.x, method="L-BFGS-B", bounds=bounds, options={"maxiter": _ITERATIONS})
    return Constants(*(float(f"{value:.3g}") for value in np.exp(ranked.x)))


def held_out_us(timings: Timings, work: Work, fold_count: int) -> Floats:
    """Each row's estimate from constants that were fitted without its shape."""
    folds, estimates = timings.folds(fold_count), np.empty(len(timings.groups))
    for fold in range(fold_count):
        seen = folds != fold
        constants = fit_constants(timings.where(seen), rows_of(work, seen))
        estimates[~seen] = predicted_us(work, constants)[~seen]
    return estimates
