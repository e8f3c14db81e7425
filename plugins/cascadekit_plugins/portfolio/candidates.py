"""What the search tries by default."""

from collections.abc import Iterator

from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.portfolio import families, forecasts, graphs, scales
from cascadekit_plugins.selectors.cautious.blend import CautiousBlend

# The blend's own losses serve these metrics, and overfit less than a count of mistakes does.
_SERVED_METRICS = ("rmse", "r2", "log_loss", "accuracy")
# On a tiny table, the averaged process alone beats a blend that treats all learners alike.
_BEST_ON_TINY = ("averaged_process", "table_and_measured", "curve_on_measured")
_TINY_CAUTION, _LINE_CAUTION = 60.0, 15.0
_ROWS_TO_TUNE_A_KERNEL = 50
_LOG_LINE_CAUTION = 0.2
_SURFACES = ("first_order", "quadratic")
_LOGGED = ("linear", "averaged_process", "boosting", "network", "rough_process", "plain_process")


def blend(problem: Problem) -> Candidate:
    """Return the selector that blends the others."""
    metric = None if problem.metric in _SERVED_METRICS else problem.metric
    is_plain = not problem.forward and not families.has_text(problem)
    if problem.rows <= families.TINY and is_plain and families.averaged_process(problem):
        stage = CautiousBlend(metric, _TINY_CAUTION, cautions=_tiny_cautions(problem))
        return Candidate("blend", stage)
    # A line on a log scale errs hugely on a far-out row, which held-out rows seldom include. With
    # under half of the weight, it is pulled back by the others.
    cautions = (
        {"log_linear": _LOG_LINE_CAUTION * problem.rows} if problem.rows > families.SMALL else None
    )
    return Candidate("blend", CautiousBlend(metric, cautions=cautions))


def _tiny_cautions(problem: Problem) -> dict[str, float]:
    """Lift the blend's penalty from the learners that suit a tiny table."""
    best = list(_BEST_ON_TINY)
    if families.is_designed(problem):
        best += _SURFACES
    if problem.rows >= _ROWS_TO_TUNE_A_KERNEL:
        best.append("smooth_process")
    return {"first_order": _LINE_CAUTION} | dict.fromkeys(best, 0.0)


def learners(problem: Problem) -> Iterator[Candidate]:
    """Yield the built-in learners and small graphs that suit a table."""
    time, guard = forecasts.timeline(problem), scales.guard(problem)

    def of_families(problem: Problem) -> Iterator[Candidate]:
        for candidate in families.learners(problem):
            if time is None:
                yield candidate
            else:
                yield from forecasts.for_later_times(problem, time, candidate)

    yield from map(guard, of_families(problem))
    if scales.is_skewed(problem):
        # A logarithm may be negative, which no loss for counts can take.
        on_logs = evolve(problem, objective=None) if scales.needs_positive(problem) else problem
        for plain in of_families(on_logs):
            if plain.name in _LOGGED and plain.tier <= 1:
                # Tuned copies of the line would escape its penalty in the blend.
                yield scales.logged(
                    problem, plain.replace(space={}) if plain.name == "linear" else plain
                )
    yield from graphs.after_measured(problem)
    yield from graphs.hurdle(problem)
    if time is not None:
        yield from forecasts.forecasts(problem, time)


def candidates(problem: Problem) -> Iterator[Candidate]:
    """Yield all built-in candidates for a table: the hook `register_candidates` offers this."""
    yield blend(problem)
    for learner in learners(problem):
        yield (
            families.with_stand_in(problem, learner)
            if learner.tier == 0 and not learner.after
            else learner
        )
