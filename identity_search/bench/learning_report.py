"""The runs of the paper's experiment as Markdown tables and a plot, with the published figures beside them."""

import io
from collections.abc import Sequence
from statistics import median

from identity_search.bench.learning import Course, Sweep, Trial
from identity_search.bench.table import table
from identity_search.scorers.registry import LEARNED

PUBLISHED = {"sum_aat": (10, 15), "sum_a2at": (6, 15), "sym": (12, 12), "rbm1": (9, 15), "rbm2": (5, 5)}
"""The highest k that the paper solved in any of 10 runs of 10 minutes, naive and learned. It tried none past 15."""
PLOT = "learning.svg"
_HELPS = 2
"""The ratio of candidates from which a scorer is said to help."""


def render_sweep(sweep: Sweep, runs: Sequence[Trial]) -> str:
    lines = [
        "# Learning to search",
        "",
        f"Each run has one core and {sweep.timeout:g} s of processor time, which covers the search, the check",
        f"and the proof. Seeds: {sweep.seeds}.",
        "`ngram` and `rnn` are trained on the family's low degrees, and `shipped` is the default model as it comes.",
        "Its syllabus has none of these families. A seed that fails at one k is not tried at the next.",
        "Where order matters, as in `increasing_paths`, there is no census, and only training helps.",
        "",
        f"![Success rate, time and candidates against k]({PLOT})",
        "",
        "## Highest k solved",
        "",
        *table(
            ["Family", "Trained on", "Highest tried", *sweep.scorers, "Published, naive", "Published, learned"],
            (_highest(sweep, course, runs) for course in sweep.courses),
        ),
        "Published: Zaremba, Kurach and Fergus (2014), any of 10 runs of 10 minutes. They tried no k past 15.",
        "",
        *_verdicts(sweep, runs),
        "## Success rate, time and candidates",
        "",
        "Each cell has the seeds that were solved and, over those, the median time and candidates.",
        "",
        *table(
            ["Family", "k", *sweep.scorers],
            (
                [course.family, k, *(_cell(_solved_trials(runs, name, course, k), sweep) for name in sweep.scorers)]
                for course in sweep.courses
                for k in course.ladder
            ),
        ),
        "## Training on one family and solving another",
        "",
        "Candidates with seed 0, and their ratio to the naive scorer's.",
        "",
        *_across(sweep, runs),
    ]
    return "\n".join(lines)


def plot_sweep(sweep: Sweep, runs: Sequence[Trial]) -> bytes:
    """As SVG, to be saved under the name `PLOT` beside the tables."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(1 + 2.5 * len(sweep.courses), 7.5), layout="constrained")
    grid = figure.subplots(3, len(sweep.courses), sharex="col", sharey="row", squeeze=False)
    for course, (success, seconds, candidates) in zip(sweep.courses, grid.T, strict=True):
        for number, name in enumerate(sweep.scorers):
            solved = {k: _solved_trials(runs, name, course, k) for k in course.ladder}
            reached = [k for k in solved if solved[k]]
            style = {"color": f"C{number}", "marker": "osD^"[number], "markersize": 8 - 1.5 * number, "label": name}
            success.plot(list(solved), [len(each) / sweep.seeds for each in solved.values()], **style)
            seconds.plot(reached, [median(run.seconds for run in solved[k]) for k in reached], **style)
            candidates.plot(reached, [_candidates(solved[k]) for k in reached], **style)
        for k, kind, dashes in zip(PUBLISHED.get(course.family, ()), ("naive", "learned"), (":", "--"), strict=False):
            success.axvline(k, color="grey", linestyle=dashes, label=f"published limit, {kind}")
        success.set(title=course.family, ylim=(-0.05, 1.05))
        seconds.set(yscale="log")
        candidates.set(yscale="log", xlabel="k")
        candidates.locator_params(axis="x", integer=True)
    for axes, label in zip(grid[:, 0], ("share of seeds solved", "seconds", "candidates"), strict=True):
        axes.set_ylabel(label)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=len(sweep.courses))
    picture = io.BytesIO()
    with rc_context({"svg.hashsalt": PLOT, "svg.fonttype": "none"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()


def _solved_trials(runs: Sequence[Trial], scorer: str, course: Course, k: int) -> list[Trial]:
    own = (run for run in runs if run.teacher == run.family == course.family)
    return [run for run in own if (run.scorer, run.k) == (scorer, k) and run.candidates is not None]


def _candidates(solved: Sequence[Trial]) -> float:
    return median(run.candidates or 0 for run in solved)


def _cell(solved: Sequence[Trial], sweep: Sweep) -> str:
    rate = f"{len(solved)}/{sweep.seeds}"
    return f"{rate}, {median(run.seconds for run in solved):.2f} s, {_candidates(solved):,.0f}" if solved else rate


def _highest(sweep: Sweep, course: Course, runs: Sequence[Trial]) -> list[object]:
    reached = (
        max((k for k in course.ladder if _solved_trials(runs, name, course, k)), default=f"below {course.ladder[0]}")
        for name in sweep.scorers
    )
    return [course.family, f"1..{course.taught}", course.ladder[-1], *reached, *PUBLISHED.get(course.family, "––")]


def _verdicts(sweep: Sweep, runs: Sequence[Trial]) -> list[str]:
    rows = []
    for course in sweep.courses:
        if known := [k for k in course.ladder if _solved_trials(runs, "naive", course, k)]:
            naive = _candidates(_solved_trials(runs, "naive", course, known[-1]))
            solved = [_solved_trials(runs, name, course, known[-1]) for name in sweep.scorers if name != "naive"]
            rows.append([course.family, known[-1], *(_verdict(naive, each) for each in solved)])
    return [
        "## Where learning helps",
        "",
        "Candidates against the naive scorer's, at the highest k that it solved.",
        "",
        *table(["Family", "k", *(name for name in sweep.scorers if name != "naive")], rows),
    ]


def _verdict(naive: float, solved: Sequence[Trial]) -> str:
    if not solved:
        return "no help: not solved"
    ratio = _candidates(solved) / naive
    return f"{1 / ratio:,.0f} times fewer" if ratio * _HELPS <= 1 else f"no help: {ratio:.2f} times as many"


def _across(sweep: Sweep, runs: Sequence[Trial]) -> list[str]:
    counts = {(run.scorer, run.teacher, run.family, run.k): run.candidates for run in runs if run.seed == 0}
    courses = [course for course in sweep.courses if course.probe]

    def cell(scorer: str, teacher: str | None, course: Course) -> str:
        own = counts.get((scorer, teacher or course.family, course.family, course.probe))
        naive = counts.get(("naive", course.family, course.family, course.probe))
        return "not solved" if own is None else f"{own:,}" + (f" ({own / naive:.2g})" if naive else "")

    rows = [
        [f"{name}, on {teacher}" if teacher else name, *(cell(name, teacher, course) for course in courses)]
        for name in sweep.scorers
        for teacher in ([course.family for course in courses] if name in LEARNED else [""])
    ]
    return table(["Scorer", *(f"{course.family}, k = {course.probe}" for course in courses)], rows)
