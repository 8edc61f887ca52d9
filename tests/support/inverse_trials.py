"""Random functions with inverses: does the export give what the function gives, on fractions and on hard floats?

    python tests/support/inverse_trials.py 0 2000 --shard 0/2 --out first.jsonl
    python tests/support/inverse_trials.py --report first.jsonl second.jsonl

On floats an entry is promised where the function is accurate itself: near its exact value, and steady when the inputs
move in their last digits. Every 20th function goes through the whole of `find`.
"""

import math
import random
import sys
import time
import traceback
import warnings
from collections import Counter
from fractions import Fraction
from types import SimpleNamespace

import flint
import numpy as np
from random_inverses import DATA, DECLARATIONS, TYPICAL, random_arguments, random_function, random_sizes
from readings import derived_answer, function_from
from stand_ins import main

import identity_search
from identity_search.emit.numpy import compile_export
from identity_search.ir.signature import Signature
from identity_search.read.source.function import Unreadable

TOLERANCES = {"float64": 1e-6, "float32": 1e-3}
DIGITS = {"float64": 10, "float32": 4}
RERUNS = 6


def _matrix(x):
    rows = np.reshape(x, (len(x), -1))
    return flint.fmpq_mat(*rows.shape, [flint.fmpq(*Fraction(each).as_integer_ratio()) for each in rows.flat])


def _fractions(matrix, shape):
    return np.array([Fraction(int(each.p), int(each.q)) for each in matrix.entries()], object).reshape(shape)


def _solve(a, b):
    return _fractions(_matrix(a).solve(_matrix(b)), b.shape)


def _det(a):
    value = _matrix(a).det()
    return Fraction(int(value.p), int(value.q))


def _slogdet(a):
    value = _det(a)
    return np.sign(value), math.log(abs(value.numerator)) - math.log(value.denominator)


def _pinv(a):
    """From a factorisation of full rank."""
    echelon, rank = _matrix(a).rref()
    right = _fractions(echelon, a.shape)[:rank]
    left = a[:, [np.flatnonzero(row)[0] for row in right]]
    return right.T @ _solve(left.T @ a @ right.T, left.T) if rank else 0 * a.T


EXACT_NUMPY = SimpleNamespace(
    **{
        name: getattr(np, name)
        for name in ["abs", "arange", "array", "delete", "diag", "ix_", "kron", "outer", "trace", "tril", "triu"]
    },
    eye=lambda n: np.eye(n, dtype=int).astype(object) * Fraction(1),
    linalg=SimpleNamespace(
        solve=_solve,
        inv=lambda a: _solve(a, np.eye(len(a), dtype=int).astype(object)),
        det=_det,
        slogdet=_slogdet,
        pinv=_pinv,
        lstsq=lambda a, b, rcond: [_pinv(a) @ b],
    ),
)


def as_fractions(arguments):
    return [each if isinstance(each, int) else np.frompyfunc(Fraction, 1, 1)(each.astype(float)) for each in arguments]


class InverseTrial:
    def __init__(self, seed):
        self.seed, rng = seed, random.Random(f"inverses {seed}")
        self.kind, self.source, self.names = random_function(rng)
        self.function, self.exact = function_from(self.source), function_from(self.source)
        self.exact.__globals__["np"] = EXACT_NUMPY
        self.dtype = rng.choices(list(TOLERANCES), (4, 1))[0]
        self.typical = TYPICAL | {"m": 30} if self.kind == "low rank" else TYPICAL
        self.rng = np.random.default_rng(seed)

    def run(self):
        started = time.process_time()
        record = {"seed": self.seed, "kind": self.kind, "dtype": self.dtype, "source": self.source, "rules": None}
        record |= {"exact": 0, "floats": 0, "close": 0, "entries": 0, "wrong": [], "falls_back": []}
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                fast = self._export(record)
                self._on_fractions(fast, record)
                self._on_floats(fast, record)
            except (Unreadable, identity_search.BadInput) as error:
                record["refused"] = str(error)
            except Exception:
                record["wrong"].append(traceback.format_exc(limit=-4))
        return record | {"seconds": round(time.process_time() - started, 2)}

    def _export(self, record):
        declarations = [DECLARATIONS[name] for name in self.names]
        if self.seed % 20:
            answer, _ = derived_answer(self.function, declarations, self.typical, tensors=False)
        else:
            sizes = {dim: self.typical[dim] for dim in Signature.parse(declarations).dims}
            answer = identity_search.find(self.function, declarations, size=sizes, jobs=1, timeout=60)._answer
            assert answer.evidence == "proved" and not answer.mismatch, answer.mismatch
        record["rules"] = answer.rules
        return compile_export(answer)

    def _on_fractions(self, fast, record):
        for _ in range(0 if "slogdet" in self.source else 6):
            arguments = as_fractions(random_arguments(self.names, "integers", random_sizes(self.rng, 3), self.rng))
            try:
                wanted = self.exact(*arguments)
            except ZeroDivisionError:
                continue
            record["exact"] += 1
            got = fast(*arguments)
            is_exact = all(isinstance(each, int | np.integer | Fraction) for each in np.ravel(got))
            if not (is_exact and np.array_equal(got, wanted)):
                record["wrong"].append(f"on fractions: {np.ravel(got)[:4]} for {np.ravel(wanted)[:4]}")

    def _on_floats(self, fast, record):
        """Small inputs are computed as typed at the least doubt, so every other sample is treated as a large one."""
        module = getattr(fast, "__wrapped__", fast).__globals__
        is_costly, redo = module.get("is_costly"), module.get("redo_as_typed")
        for count, data in enumerate(DATA * 2):
            arrays = random_arguments(self.names, data, random_sizes(self.rng, 12), self.rng, DIGITS[self.dtype])
            arguments = [each if isinstance(each, int) else each.astype(self.dtype) for each in arrays]
            if data == "nan" and ("lstsq" in self.source or "pinv" in self.source):  # LAPACK may never return
                continue
            try:
                wanted = np.asarray(self.function(*arguments))
            except np.linalg.LinAlgError:
                continue
            redone = []
            module["is_costly"] = is_costly if count < len(DATA) else lambda lost, _: len(lost) > 0
            module["redo_as_typed"] = lambda value, lost, *more: redone.append(len(lost)) or redo(value, lost, *more)  # noqa: B023
            if any(np.isinf(each).any() for each in arguments):  # `find` leaves these to the function
                continue
            record["floats"] += 1
            if fault := self._fault(fast, arguments, wanted, record):
                record["wrong"].append(f"sample {count}, {data}: {fault}")
                self.failing = arguments
            if any(redone) and count >= len(DATA) and data not in record["falls_back"]:
                record["falls_back"].append(data)

    def _fault(self, fast, arguments, wanted, record):
        tolerance = TOLERANCES[self.dtype]
        try:
            got = np.asarray(fast(*arguments))
        except np.linalg.LinAlgError as error:
            return (
                f"raises {error!r}" if self._promised(arguments, wanted).all() and np.isfinite(wanted).all() else None
            )
        if got.shape != wanted.shape:
            return f"the shape {got.shape} for {wanted.shape}"
        is_off = ~np.isclose(got, wanted, tolerance, 0, equal_nan=True)
        record["entries"] += wanted.size
        record["close"] += int((~is_off).sum())
        if is_off.any() and (is_off := is_off & self._promised(arguments, wanted)).any():
            return f"{is_off.sum()} of {is_off.size} differ, as {got[is_off][0]} for {wanted[is_off][0]}"
        return None

    def _promised(self, arguments, wanted):
        tolerance, unit = TOLERANCES[self.dtype] / 4, np.finfo(self.dtype).eps
        is_steady = np.ones(wanted.shape, bool)
        rng = np.random.default_rng(0)
        for _ in range(RERUNS):
            moved = [
                each
                if isinstance(each, int)
                else (each * (1 + unit * rng.integers(-2, 3, each.shape))).astype(self.dtype)
                for each in arguments
            ]
            try:
                is_steady &= np.isclose(self.function(*moved), wanted, tolerance, 0, equal_nan=True)
            except np.linalg.LinAlgError:
                return ~np.ones(wanted.shape, bool)
        has_cut_off = "lstsq" in self.source or "pinv" in self.source
        if has_cut_off or not is_steady.any() or not all(np.isfinite(each).all() for each in arguments):
            return is_steady
        try:
            exact = np.asarray(self.exact(*as_fractions(arguments)), float)
        except (ZeroDivisionError, ValueError, OverflowError):
            return ~np.ones(wanted.shape, bool)
        return is_steady & np.isclose(wanted, exact, tolerance, 0)


def report(records):
    """Prints each wrong answer and the counts. Returns the exit status."""
    wrong = [each for each in records if each["wrong"]]
    for each in wrong:
        print(f"seed {each['seed']}, {each['dtype']}:\n{each['source']}", *each["wrong"][:3], "", sep="\n")
    answers = [each for each in records if each["rules"] is not None]
    totals = {key: sum(each[key] for each in records) for key in ("exact", "floats", "close", "entries", "seconds")}
    print(f"answered: {len(answers)} of {len(records)}, in {totals['seconds']:.0f} s")
    print(f"refused, by kind: {dict(Counter(each['kind'] for each in records if 'refused' in each))}")
    print(f"wrong: {len(wrong)}, in {totals['exact']} comparisons on fractions and {totals['floats']} on floats")
    print(f"entries within the tolerance: {totals['close']} of {totals['entries']}")
    print(f"some entry is computed as typed: {dict(Counter(data for each in answers for data in each['falls_back']))}")
    print(f"rules: {dict(Counter(rule for each in answers for rule in each['rules']).most_common())}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main(InverseTrial, report, __doc__))
