"""Each way to repair a value gives the formula's own, when the filter is made to take it."""

import random

import numpy as np
import pytest
import scipy.sparse
import torch
from exported import in_matlab, in_octave, with_eight_axes
from forms import chosen, samples
from oracle import is_close
from random_formulas import FEATURES, random_case

from identity_search.emit import formats, matlab
from identity_search.errors import BadInput

FIRST, COUNT = 0, 12


def filtered_answer(seed):
    """A random answer that has a filter, and samples of it with Python's values."""
    for attempt in range(100):
        rng = random.Random(f"{seed} {attempt}")
        text, inputs = random_case(rng, rng.sample(FEATURES, rng.randint(1, 3)), rng.choice((1, 1, 2)))
        try:
            answer = chosen(text, *inputs)
            if answer.repairs and "safe_route(" in formats.render(answer, "numpy"):
                return answer, samples(answer, 2)
        except BadInput:
            continue
    raise AssertionError("no formula has a filter")


def forced(answer, language, route):
    """The export, and the list of its repairs. Every other entry counts as lost, and tiles have a row or two."""
    module, calls = {}, []
    exec(formats.render(answer, language), module)
    module["TILE_ENTRIES"], xp = 16, np if language == "numpy" else torch

    def every_other(value):
        return module["every_entry"](value)[::2]

    def redo(value, safe):
        calls.append(route)
        if not safe.typed:
            return value
        is_odd = module["every_entry"](value).reshape(value.shape) % 2 == 1
        return module["redo_as_typed"](xp.where(is_odd, value, xp.zeros_like(value))[()], every_other(value), safe, "")

    def repair_digits(value, magnitude, condition, one, again, terms, safe):
        if route == "typed":
            return redo(value, safe)
        calls.append(route)
        better, _, _ = again(one)
        if terms and value.ndim:
            assert terms(*module["places_of"](every_other(value), value)).shape == every_other(value).shape
        return better

    module.update(repair_digits=repair_digits, repair_jumps=lambda value, left, right, one, safe: redo(value, safe))
    return module["fast"], calls


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_each_route_gives_the_formula(seed):
    answer, found = filtered_answer(seed)
    for language in ("numpy", "torch"):
        for route in ("typed", "again"):
            fast, calls = forced(answer, language, route)
            for _, arguments, wanted in found:
                given = [torch.tensor(x) if language == "torch" and isinstance(x, np.ndarray) else x for x in arguments]
                value = fast(*given)
                value = value.toarray() if scipy.sparse.issparse(value) else value
                assert is_close(value, wanted), (answer.source.text, language, route)
            assert calls


def test_each_route_gives_the_formula_in_octave(tmp_path, monkeypatch):
    """The first test loses every entry, so the second runs, and loses every other one."""
    render, calls, wanted = matlab.render, [], []
    lose = "lost = ~(isfinite(value) & abs(value) >= abs(magnitude) / loss & condition <= loss);"

    def forcing(answer):
        source = render(answer)
        if all(repair.typed for repair in answer.repairs):
            source = source.replace(lose, "lost = reshape(mod(1:numel(value), 2) == 1, size(value));")
            source = source.replace("> route.fast_work + 1e5", "> -1").replace(
                "    persistent has_warned", "    has_warned = 1;"
            )
            source = source.replace("2^18", "16")
        return source

    for seed in range(FIRST, FIRST + COUNT // 2):
        answer, found = filtered_answer(seed)
        calls += [(answer, ", ".join(map(in_matlab, arguments))) for _, arguments, _ in found[:1]]
        wanted += [value for _, _, value in found[:1]]
    assert sum(lose in render(answer) for answer, _ in calls) > len(calls) // 2
    monkeypatch.setattr(matlab, "render", forcing)
    for (answer, _), value, expected in zip(calls, in_octave(tmp_path, calls), wanted, strict=True):
        assert not isinstance(value, str), (answer.source.text, value)
        assert is_close(value, with_eight_axes(expected)), answer.source.text
