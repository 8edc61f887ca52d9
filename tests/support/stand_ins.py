"""Random functions through the whole of `find`: do the identity and its export give what the function gives on floats?

    python tests/support/stand_ins.py 0 2000 --shard 0/2 --out first.jsonl
    python tests/support/stand_ins.py 0 2000 --shard 1/2 --out second.jsonl
    python tests/support/stand_ins.py --report first.jsonl second.jsonl

A file has a line for each program, and a run skips the seeds that are in its file already.
"""

import argparse
import copy
import gc
import inspect
import json
import random
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import accuracy
import numpy as np
from random_programs import INPUTS, random_program
from random_statistics import DATA, Program, random_arguments, random_statistic
from readings import function_from

import identity_search
from identity_search.ir.signature import Signature
from identity_search.read.source.function import Unreadable, read_function

DTYPES = ("float64", "float32", "int64")
FIND_SECONDS = 20
EXAMPLE_LENGTH = 200
"""At most. `find` takes so short an example to stand for a thousand entries."""


class Trial:
    """The program, library and type that a seed stands for."""

    def __init__(self, seed, program=None):
        rng = random.Random(f"stand-in {seed}")
        has_statements = rng.random() < 0.1
        drawn = Program("statements", random_program(rng), None, 12) if has_statements else random_statistic(rng)
        self.program = program or drawn
        self.is_torch = self.program.torch is not None and rng.random() < 0.3
        self.dtype = rng.choices(DTYPES, (6, 3, 0 if self.is_torch or has_statements else 2))[0]
        self.other_dtype = rng.choice([each for each in DTYPES if each != self.dtype])
        self.source = self.program.torch if self.is_torch else self.program.numpy
        self.function, self.seed = function_from(self.source), seed

    def sample(self, data, dtype, length):
        rng = np.random.default_rng([self.seed, DATA.index(data), DTYPES.index(dtype), length])
        return random_arguments(list(inspect.signature(self.function).parameters), data, dtype, length, rng)

    def passed(self, arrays):
        """Copies, as the function takes them."""
        if not self.is_torch:
            return copy.deepcopy(arrays)
        import torch

        return [torch.tensor(each, requires_grad=each.dtype.kind == "f") if np.ndim(each) else each for each in arrays]

    def run(self):
        """What happened, as a table for JSON."""
        started = time.process_time()
        record = {"seed": self.seed, "kind": self.program.kind, "torch": self.is_torch, "dtype": self.dtype}
        record |= {"gain": None, "compared": 0, "wrong": [], "falls_back": [], "source": self.source}
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                identity = self._find()
                record["find_seconds"] = round(time.process_time() - started, 2)
                self._compare(identity, record)
            except (identity_search.BadInput, identity_search.NotFound) as error:
                record["refused"] = str(error)
            except Exception:
                record["wrong"].append(traceback.format_exc(limit=-3))
        return record | {"seconds": round(time.process_time() - started, 2)}

    def _find(self):
        if self.program.kind == "statements":  # a search by values would take all the time, and seldom succeed
            try:
                read_function(self.function, Signature.parse(INPUTS))
            except Unreadable as error:
                raise identity_search.BadInput(f"a trap was declined: {error}") from None
        example = self.passed(self.sample("benign", self.dtype, min(self.program.length, EXAMPLE_LENGTH)))
        return identity_search.find(self.function, example=tuple(example), jobs=1, timeout=FIND_SECONDS)

    def _compare(self, identity, record):
        module = {"__name__": "exported"}
        exec(identity.to_torch() if self.is_torch else identity.to_numpy(), module)
        record["gain"] = identity.gain
        samples = [(each, self.dtype) for each in DATA if self.dtype != "int64" or each not in ("nan", "inf")]
        if self.seed % 4 == 0:  # the identity reads its function again, which takes half as long as a find
            samples.append(("benign", self.other_dtype))
        for kind, dtype in samples:
            case = Case(self, self.sample(kind, dtype, self.program.length))
            name = kind if dtype == self.dtype else dtype
            for route, fast in (("identity", identity), ("export", module["fast"])) if case.wanted else ():
                with noting_fallbacks(self.function) as fallbacks:
                    fault = case.fault_of(fast, may_raise=route == "export" and name in ("nan", "inf", *DTYPES))
                record["compared"] += 1
                record["wrong"] += [f"{route}, {name}: {fault}"] if fault else []
                record["falls_back"] += [name] if fallbacks and name not in record["falls_back"] else []


class Case:
    """One sample, and what the function gives on it."""

    def __init__(self, trial, arrays):
        self.trial, self.arrays = trial, arrays
        try:
            self.wanted = self.outcome_of(trial.function)
        except Exception:  # nothing is promised where the function raises
            self.wanted = None
            return
        dtypes = {str(each.dtype) for each in (*arrays, self.wanted["value"]) if hasattr(each, "dtype")}
        self.tolerance, self.roundoff = (1e-3, 2.0**-24) if "float32" in dtypes else (1e-6, 2.0**-53)

    def outcome_of(self, function):
        """The type of the result, its value, and for tensors the gradient of a weighted sum of its entries."""
        arguments = self.trial.passed(self.arrays)
        result = function(*arguments)
        found = {"type": describe_type(result)}
        if not hasattr(result, "detach"):
            return found | {"value": np.asarray(result)}
        import torch

        leaves = [each for each in arguments if getattr(each, "requires_grad", False)]
        gradients = [torch.zeros_like(each) for each in leaves]
        if result.requires_grad:
            total = (result * torch.arange(result.numel()).reshape(result.shape).cos()).sum()
            gradients = torch.autograd.grad(total, leaves, allow_unused=True, materialize_grads=True)
        flat = np.concatenate([np.zeros(0), *(each.numpy().ravel() for each in gradients)])
        return found | {"value": result.detach().numpy(), "gradient": flat}

    def fault_of(self, fast, may_raise=False):
        """A sentence, or None if it keeps the promise."""
        try:
            got = self.outcome_of(fast)
        except Exception as error:
            is_clear = isinstance(error, ValueError | TypeError | FloatingPointError | OverflowError)
            is_excused = is_clear and (may_raise or self._has_wrapped())
            return None if is_excused else f"raises {error!r:.200}"
        # A sum of no terms is Python's 0.0.
        is_untouched = self.wanted["value"].shape == () and self.wanted["value"] == 0
        if got["type"] != self.wanted["type"] and not (is_untouched and got["value"].shape == ()):
            return f"gives {got['type']}, not {self.wanted['type']}"
        for part in [each for each in ("value", "gradient") if each in got and each in self.wanted]:
            wanted = self.wanted[part]
            is_off = accuracy.differing(got[part], wanted, self.tolerance * abs(wanted) * (wanted.dtype.kind == "f"))
            if is_off.any():  # gauging takes several calls, so it waits until it is needed
                is_off = is_off & self._is_promised(part) & accuracy.differing(got[part], wanted, self._allowed(part))
            if is_off.any():
                example = f"{got[part][is_off][0]} for {wanted[is_off][0]}"
                return f"{is_off.sum()} of {is_off.size} entries of the {part} differ, as {example}"
        return None

    def _has_wrapped(self):
        return self.wanted["value"].dtype.kind == "i" and (abs(self._wide) >= 2**63).any()

    def _allowed(self, part):
        wanted = self.wanted[part]
        moved = [each[part] for each in self._moved]
        allowed = accuracy.allowance(wanted, moved, self.tolerance * (wanted.dtype.kind == "f"))
        # No filter sees a backward pass, and that of an FFT spreads its rounding errors over all the entries.
        largest = abs(wanted[np.isfinite(wanted)]).max(initial=0)
        return allowed + 100 * self.roundoff * largest if part == "gradient" else allowed

    def _is_promised(self, part):
        """Where the function is accurate itself. Its gradient counts as that only where all its values are."""
        is_accurate = ~accuracy.differing(self._wide, self.wanted["value"], self._allowed("value") / 4)
        if part == "value":
            return is_accurate
        is_finite = all(np.isfinite(each).all() for each in (*self.arrays, self.wanted["value"]))
        is_noise = abs(self._wide - self.wanted["value"]) > abs(self._wide) / 10  # it makes up a side of a kink
        gradient, moved = self.wanted[part], np.array([each[part] for each in self._moved])
        # The rounding of a sum moves the gradient, or gives it to other entries.
        is_tie = np.nanmax(self._allowed(part)) > np.nanmax(abs(gradient)) or ((moved == 0) != (gradient == 0)).any()
        return np.isfinite(self.wanted[part]) & (is_finite and is_accurate.all() and not (is_noise.any() or is_tie))

    @cached_property
    def _moved(self):
        return list(map(self.outcome_of, accuracy.moved_functions(self.trial.source, self.tolerance, self.roundoff)))

    @cached_property
    def _wide(self):
        return accuracy.in_long_doubles(self.trial.program.numpy, self.arrays)


def describe_type(value):
    """What a caller can tell apart. Python's numbers count as NumPy's, and all integers as one type."""
    if hasattr(value, "detach"):
        return f"a tensor of {value.dtype} {tuple(value.shape)}"
    array = np.asarray(value)
    container = "an array" if isinstance(value, int | float | np.generic | np.ndarray) else type(value).__name__
    return f"{container} of {'integers' if array.dtype.kind in 'iu' else array.dtype} {array.shape}"


@contextmanager
def noting_fallbacks(function):
    """A list of the costly repairs, and of the calls of the function other than those made because it is quicker."""
    found = []

    def on_call(frame, *_):
        if frame.f_code is function.__code__ and "fall_back" in frame.f_back.f_code.co_name:
            found.append("the function is run")

    usual = sys.gettrace()
    with warnings.catch_warnings(record=True, action="always") as caught:
        sys.settrace(on_call)
        try:
            yield found
        finally:
            sys.settrace(usual)
    found += [str(each.message) for each in caught if "falls back" in str(each.message)]


def report(records):
    """Prints each wrong answer and the shares. Returns the exit status."""
    wrong = [each for each in records if each["wrong"]]
    for each in wrong:
        print(f"seed {each['seed']}, {each['dtype']}:\n{each['source']}", *each["wrong"], "", sep="\n")
    answers = [each for each in records if each["gain"]]
    gaining = [each for each in answers if each["gain"] != "none"]

    def share(part, whole):
        return f"{len(part)} of {len(whole)} ({len(part) / max(len(whole), 1):.1%})"

    print(f"answered: {share(answers, records)}, in {sum(each['seconds'] for each in records):.0f} s")
    print(f"refused, by kind: {dict(Counter(each['kind'] for each in records if 'refused' in each))}")
    print(f"wrong: {share(wrong, records)}, in {sum(each['compared'] for each in records)} comparisons")
    print(f"gain: {share(gaining, answers)}")
    for data in DATA:
        falling = [each["seed"] for each in gaining if data in each["falls_back"]]
        print(f"of those, fall back on {data} data: {share(falling, gaining)}", *(falling if data == "benign" else ()))
    return int(bool(wrong))


def read_records(paths):
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def main(trial=Trial, report=report, usage=__doc__):
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seeds", nargs="*", type=int, help="as for range")
    parser.add_argument("--shard", default="0/1", help="I/N takes every N-th seed, from the I-th")
    parser.add_argument("--out", type=Path, help="add a line for each program to this file")
    parser.add_argument("--report", nargs="+", type=Path, help="only report on these files")
    options = parser.parse_args()
    if options.report:
        return report(read_records(options.report))
    if not options.seeds:
        parser.error("give the seeds, as in 0 2000")
    gc.set_threshold(100_000)  # as the command does: a find makes many tuples and few cycles
    first, step = map(int, options.shard.split("/"))
    records = read_records([options.out]) if options.out and options.out.exists() else []
    for seed in sorted(set(range(*options.seeds)[first::step]) - {each["seed"] for each in records}):
        records.append(trial(seed).run())
        if options.out:
            with options.out.open("a", encoding="utf-8") as file:
                print(json.dumps(records[-1]), file=file)
    return report(records)


if __name__ == "__main__":
    sys.exit(main())
