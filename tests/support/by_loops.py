"""The value of any program by plain Python loops, read off the docstrings of its operations."""

import cmath
import itertools
import math
import operator
from fractions import Fraction

import flint
import numpy as np
import sympy

from identity_search.ir.graph import postorder
from identity_search.ir.monoids import SUM
from identity_search.ir.signature import extents
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.bands import BandMoment
from identity_search.ops.comparison import ComparedSum, Comparison, Ranking, Sorted
from identity_search.ops.convolution import Convolution
from identity_search.ops.diagonals import DiagonalWindow
from identity_search.ops.entrywise import Entrywise
from identity_search.ops.enumeration import Branch, OverStates, State
from identity_search.ops.folds import ComparedFold, SpanFold
from identity_search.ops.fourier import Fourier
from identity_search.ops.indexing import Gather, Positions, Slice
from identity_search.ops.library import LibraryCall
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.moments import GroupCentre, WindowCentre, WindowMoment
from identity_search.ops.partition import LogPartition
from identity_search.ops.powers import MatrixPower
from identity_search.ops.quantiles import AxisQuantile, BandQuantile, RangeQuantile
from identity_search.ops.reduction import Centre, Reduce
from identity_search.ops.rounded import Rounded, Threshold
from identity_search.ops.scan import ChunkedScan, Scan, Window
from identity_search.ops.series import Series
from identity_search.ops.solvers import Shifted, Solution
from identity_search.ops.states import Recurrence
from identity_search.ops.tensor_algebra import TensorAlgebra

flint.ctx.cap = 100  # the longest power series

SIGNS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}
FUNCTIONS = {
    "pi": lambda: math.pi,
    "imaginary_unit": lambda: 1j,
    "abs": abs,
    "sign": lambda a: (a > 0) - (a < 0),
    "conj": lambda a: a.conjugate(),
    "real": lambda a: a.real,
    "imag": lambda a: a.imag,
    "float32": lambda a: Fraction(float(np.float32(a))),
    "float16": lambda a: Fraction(float(np.float16(a))),
    "bfloat16": lambda a: round(math.frexp(a)[0] * 256) * Fraction(2) ** (math.frexp(a)[1] - 8),
    "isnan": lambda a: int(math.isnan(a)),
    "isinf": lambda a: int(math.isinf(a)),
    "masked": lambda mask, a: a if mask else 0,
    "nonempty": lambda _, a: a,
    "logaddexp": lambda a, b: math.log(math.exp(a) + math.exp(b)),
    "maximum": max,
    "minimum": min,
    "divide": lambda a, b: Fraction(1) * a / b if b else math.nan,
    "power": lambda a, b: (Fraction(1) * a) ** b,
    "add": operator.add,
    "multiply": operator.mul,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "subtract": operator.sub,
    "float_floor": lambda count, a, b, c, d: math.floor(count / (a / b) * (c / d)),
    "float_ceil": lambda count, a, b, c, d: math.ceil(count / (a / b) * (c / d)),
    "number": int,
    "integer": int,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "unequal": operator.ne,
    "and": lambda *conditions: all(conditions),
    "or": lambda *conditions: any(conditions),
    "not": operator.not_,
    "where": lambda holds, a, b: a if holds else b,
}


def program_value(program, inputs, sizes, states={}):  # noqa: B006
    """An object array. A centre is the mean, and that of a window is any number."""
    known = dict(states)
    for tree in postorder([program]):
        if tree.operation is None:
            known[tree] = np.array(1 if tree.input is None else inputs[tree.input], object)
        elif isinstance(tree.operation, OverStates):
            if _reads_only(tree, states):
                known[tree] = _over_states(tree, inputs, sizes, states)
        elif not isinstance(tree.operation, State) and all(child in known for child in tree.children):
            known[tree] = _step_value(tree, [known[child] for child in tree.children], sizes)
    return known[program]


def _reads_only(tree, states):
    """Whether each state below it is given, or is summed below it."""
    steps = postorder([tree])
    summed = {step.children[0] for step in steps if isinstance(step.operation, OverStates)}
    return all(step in states or step in summed for step in steps if isinstance(step.operation, State))


def _over_states(tree, inputs, sizes, states):
    state, body = tree.children
    shape, values = extents(state.shape, sizes), state.operation.values
    arrays = (np.array(pick, object).reshape(shape) for pick in itertools.product(values, repeat=math.prod(shape)))
    terms = np.array([program_value(body, inputs, sizes, {**states, state: each}) for each in arrays], object)
    return np.array(np.log(np.exp(terms.astype(float)).sum(0)) if tree.operation.is_log else terms.sum(0), object)


def _quantile(entries, level, method):
    rising, place = sorted(entries), level if method == "rank" else level * (len(entries) - 1)
    low, high = rising[math.floor(place)], rising[math.ceil(place)]
    chosen = {"lower": low, "higher": high, "nearest": rising[round(place)], "midpoint": (low + high) / 2}
    return chosen.get(method, low + place % 1 * (high - low))


def _step_value(tree, arrays, sizes):
    operation = tree.operation
    length = {letter: extents((dim,), sizes)[0] for letter, dim in tree.dims.items()}
    result = np.zeros(extents(tree.shape, sizes), object)
    kept = "".join(dict.fromkeys(operation.result))
    for point in itertools.product(*(range(length[letter]) for letter in kept)):
        at = dict(zip(kept, point, strict=True))
        result[tuple(map(at.get, operation.result))] = _entry(operation, arrays, at, length, sizes)
    return result


def _entry(operation, arrays, at, length, sizes):
    subscripts, pair = operation.operands, [at[letter] for letter in operation.result[-2:]]

    def read(place, **moved):
        return arrays[place][tuple({**at, **moved}[letter] for letter in subscripts[place])]

    def everywhere(letters=operation.summed):
        for point in itertools.product(*(range(length[letter]) for letter in letters)):
            yield dict(zip(letters, point, strict=True))

    def lane(place, letter):
        return [read(place, **{letter: index}) for index in range(length[letter])]

    def matrix(place, rows, columns):
        entries = [
            read(place, **{rows: i, columns: j}) for i in range(length[rows]) for j in range(length.get(columns, 1))
        ]
        return sympy.Matrix(length[rows], length.get(columns, 1), entries)

    def exp_of(first, second, moved):
        return math.exp(read(first, **moved) + read(second, **moved))

    def in_span(moved):
        [j] = [index for letter, index in moved.items() if not is_feature(letter)]
        i, (low, high, step) = at[operation.result[operation.axis]], operation.span
        low, high = (None if end is None else end.at(sizes) + step * i for end in (low, high))
        if (low is not None and j < low) or (high is not None and j >= high):
            return 0
        if getattr(operation, "decay", None) == "exponential":
            return exp_of(0, 1, moved) * read(2, **moved)
        if (type(operation), len(arrays)) in ((Window, 3), (ChunkedScan, 5)):
            return exp_of(0, 1, moved) * math.prod(read(place, **moved) for place in range(2, len(arrays)))
        factors = [read(place, **moved) for place in range(len(arrays))]
        if isinstance(operation, SpanFold):
            return factors
        if getattr(operation, "decay", None) == "rate":
            factors[0] = math.exp(factors[0])
        if isinstance(operation, WindowMoment):
            factors[: 2 * len(operation.powers)] = map(
                pow, map(operator.sub, factors[::2], factors[1::2]), operation.powers
            )
        elif len(arrays) in (2, 4):
            factors[0] **= j - low if high is None else high - 1 - j
        return math.prod(factors)

    def through_gates():
        """The terms of a scan with gates."""
        at_gates = len(arrays) - (4 if isinstance(operation, ChunkedScan) else 2)
        [own] = set(subscripts[at_gates]) - set("".join(subscripts[at_gates + 1 :]) + operation.result)
        i, (first, stop) = at[operation.stays], (end.at(sizes) for end in operation.gating)
        for moved in everywhere(operation.summed.replace(own, "")):
            [j] = [index for letter, index in moved.items() if not is_feature(letter)]
            end, is_forward = i + operation.span.ends[0].at(sizes), operation.span.low is None
            distance, (earlier, later) = (end - 1 - j, (j, i)) if is_forward else (j - end, (i, j))
            places = [k for k in range(length[own]) if earlier + first <= k < later + stop]
            gates = [read(at_gates, **moved, **{own: k}) for k in places]
            term = math.prod(read(place, **moved) for place in range(at_gates + 1, len(arrays)))
            if distance >= 0 and getattr(operation, "monoid", SUM) != SUM:
                yield term + sum(gates)
            elif distance >= 0:
                yield term * math.prod(gates) * (read(0) ** distance if at_gates else 1)

    def is_feature(letter):
        return isinstance(operation, ChunkedScan) and letter in subscripts[-3]

    def lagged(moved):
        for lag, own in zip(operation.lags, subscripts[0][-len(operation.lags) :], strict=True):
            i, j = at[operation.result[lag.result_axis]], moved[subscripts[1][lag.operand_axis]]
            place = lag.start.at(sizes) + lag.outer * i + lag.inner * j
            moved[own] = place % length[own] if lag.is_cyclic else place
            if not 0 <= moved[own] < length[own]:
                return 0
        return read(0, **moved) * read(1, **moved)

    match operation:
        case Combine(weights=weights):
            return sum(weight.at(sizes) * read(place) for place, weight in enumerate(weights))
        case LibraryCall():
            return read(0)
        case Raised():
            return read(0) ** operation.exponent
        case Threshold(function="root"):
            return math.copysign(math.sqrt(abs(read(0))), read(0))
        case DiagonalWindow(width=width):
            (t, d), (i, j), rows = subscripts[0][:2], map(at.get, operation.result[:2]), length[operation.result[0]]
            return sum(read(0, **{t: i + k, d: j - i + rows - 1}) for k in range(width.at(sizes)))
        case Threshold(function=name):
            bound, operand = read(0), read(1)
            return {"subtract": bound + operand, "divide": bound * operand, "square": operand}.get(
                name, Fraction(bound) / (operand or 1)
            )
        case BandMoment(power=power, side=side):
            gaps = ((side * (read(2) - read(1, **moved)), moved) for moved in everywhere() if read(0, **moved))
            decay = (lambda gap: math.exp(read(3) * gap)) if len(arrays) > 4 else (lambda _: 1)
            return sum(gap**power * decay(gap) * read(-1, **moved) for gap, moved in gaps)
        case Entrywise(function=name) | Rounded(function=name):
            return (FUNCTIONS.get(name) or getattr(math, name.replace("arc", "a")))(*map(read, range(len(arrays))))
        case Positions():
            return operation.start.at(sizes) + operation.step * sum(pair)
        case Slice(axis=axis):
            index = sum(at[letter] for letter in operation.result if letter not in subscripts[0])
            return read(0, **{subscripts[0][axis]: operation.start.at(sizes) + operation.step * index})
        case Gather():
            return arrays[0][tuple(read(place) % size for place, size in enumerate(arrays[0].shape, 1))]
        case Reduce(monoid=monoid) | ComparedFold(monoid=monoid):
            reads = ([read(place, **moved) for place in range(len(arrays))] for moved in everywhere())
            return fold_by_loops(monoid.name, reads)
        case RangeQuantile():
            return _quantile(lane(0, operation.summed)[read(2) :][: read(3)], read(1), operation.interpolation)
        case AxisQuantile() | BandQuantile():
            entries = [read(0, **moved) for moved in everywhere() if len(arrays) < 3 or read(2, **moved)]
            return _quantile(entries, read(1), operation.interpolation)
        case Centre():
            entries = [read(0, **moved) for moved in everywhere()]
            return Fraction(1) * sum(entries) / len(entries)
        case SpanFold(monoid=monoid):
            return fold_by_loops(monoid.name, (in_span(moved) or [False, 0] for moved in everywhere()))
        case WindowCentre():
            return Fraction(at[operation.stays], 3)
        case GroupCentre():
            return read(0)
        case LinearAlgebra(function=name):
            rows, columns = subscripts[0][-2:]
            square = matrix(0, rows, columns)
            if name == "det":
                return Fraction(str(square.det()))
            if name == "solve":
                side = subscripts[1][subscripts[1].index(rows) + 1 :] or "none"
                return Fraction(str((square.inv() * matrix(1, rows, side))[at[columns], at.get(side, 0)]))
            return Fraction(str(getattr(square, name)()[at[columns], at[rows]]))
        case TensorAlgebra(function=name, rows=rows, columns=columns):
            square = sympy.Matrix([[read(0, **i, **j) for j in everywhere(columns)] for i in everywhere(rows)])
            if name == "tensordet":
                return Fraction(str(square.det()))
            line = square.inv().row(list(everywhere(columns)).index({letter: at[letter] for letter in columns}))
            right = [read(1, **i) if name == "tensorsolve" else int(i.items() <= at.items()) for i in everywhere(rows)]
            return Fraction(str(line.dot(right)))
        case Solution() | Shifted():
            rows, columns = subscripts[0][-2:]
            square, first = matrix(0, rows, columns), 1
            identity = sympy.eye(length[rows])
            if isinstance(operation, Shifted):
                square, first = read(1) * square + read(2) * identity, 3
            elif operation.triangle:
                part = square.lower_triangular if operation.triangle == "lower" else square.upper_triangular
                square = part() + (identity - sympy.diag(*square.diagonal())) * int(operation.is_unit)
            if len(arrays) == first:
                return Fraction(str(square.det()))
            inverse = square.inv()
            return sum(
                Fraction(str(inverse[{**at, **moved}[columns], {**at, **moved}[rows]]))
                * math.prod(read(place, **moved) for place in range(first, len(arrays)))
                for moved in everywhere()
            )
        case Branch():
            return read(1) if read(0) else read(2)
        case LogPartition(function="logdet"):
            return math.log(matrix(0, *operation.summed).det())
        case LogPartition():
            site, this, following = operation.summed
            rings = itertools.product(range(length[this]), repeat=length[site])
            bonds = (enumerate(itertools.pairwise(ring + ring[:1])) for ring in rings)
            sums = (sum(read(0, **{site: i, this: a, following: b}) for i, (a, b) in each) for each in bonds)
            return math.log(sum(map(math.exp, sums)))
        case Series(function=name):
            degrees = [at[letter] for letter in operation.result if letter not in "".join(subscripts)]
            degree = degrees[0] if degrees else operation.highest.at(sizes)
            terms, scalars = [read(0, **moved) for moved in everywhere()], list(map(read, range(1, len(arrays))))
            return series_by_flint(name, degree, terms, scalars)
        case MatrixPower(form=form, factors=factors):
            top = operation.first.at(sizes) + operation.slope * sum(at[t] for t in at if t not in "".join(subscripts))
            count = 0 if operation.is_exact and top % operation.divisor else top // operation.divisor
            power = np.eye(length[factors[0][-2]], dtype=object)
            for place in [*range(len(factors))] * count:
                power = power @ arrays[place][tuple(at[letter] for letter in factors[place][:-2])]
            if form == "trace":
                return power.trace()
            row = at[factors[0][-2]]
            if form == "times":
                return sum(map(operator.mul, power[row], lane(-1, subscripts[-1][-1])))
            return power[row, at.get(factors[-1][-1], row)]
        case Recurrence(rank=rank):
            time, last, has_start = subscripts[1][-rank], subscripts[0][-1], len(arrays) == 3
            state = subscripts[1][-1] if rank == 2 else "none"
            places, lags = range(length.get(state, 1)), range(length[last] if rank == 1 else 1)
            rows = [[read(2, **{state: i, last: k}) if has_start else 0 for i in places] for k in lags]
            for t in range(length[time]):
                known = rows[-1] if rank == 2 else [row[0] for row in rows[: -len(lags) - 1 : -1]]
                rows.append([read(1, **{time: t, state: i}) for i in places])
                for i, (k, value) in itertools.product(places, enumerate(known)):
                    rows[-1][i] += read(0, **{time: t, state: i, last: k}) * value
            [own] = set(at) - set("".join(subscripts)) or [time]
            return rows[at[own] + (0 if has_start else len(lags))][at.get(state, 0)]
        case Ranking():
            keys = lane(0, subscripts[0][-1])
            return sorted(range(len(keys)), key=keys.__getitem__)[at[subscripts[0][-1]]]
        case Sorted():
            letter = subscripts[-1][-1]
            if len(arrays) == 1:
                return sorted(lane(0, letter))[at[letter]]
            return read(0, **{letter: lane(1, letter).index(at[letter]) if operation.is_inverse else read(1)})
        case Scan(monoid=monoid) if monoid != SUM:
            return {"max": max, "min": min}[monoid.name](through_gates(), default=0)
        case Scan() | ChunkedScan() if operation.gating:
            return sum(through_gates())
        case Scan() | Window() | ChunkedScan() | WindowMoment():
            return sum(in_span(moved) for moved in everywhere())
        case Comparison(signs=signs):
            return int(all(SIGNS[sign](read(2 * place), read(2 * place + 1)) for place, sign in enumerate(signs)))
        case ComparedSum():
            terms = (moved for moved in everywhere() if read(0, **moved))
            return sum(read(-1, **moved) * (exp_of(1, 2, moved) if len(arrays) > 2 else 1) for moved in terms)
        case Fourier(function=name):
            k = operation.lowest.at(sizes) + at[operation.stays]
            turn = 2 * math.pi * operation.step * k / operation.period.at(sizes)
            wave = (lambda angle: cmath.exp(1j * angle)) if name == "exp" else getattr(math, name)
            return sum(wave(turn * j) * x for j, x in enumerate(lane(0, operation.summed), operation.first.at(sizes)))
        case Convolution():
            return sum(map(lagged, everywhere([subscripts[1][lag.operand_axis] for lag in operation.lags])))
    low, sign, high = getattr(operation, "where", None) or ("", "", "")
    terms = (moved for moved in everywhere() if not sign or SIGNS[sign]({**at, **moved}[low], {**at, **moved}[high]))
    return sum(math.prod(read(place, **moved) for place in range(len(arrays))) for moved in terms)


def series_by_flint(name, degree, terms, scalars):
    """With FLINT's own power series."""

    def series(*coefficients):
        return flint.fmpq_series(
            [flint.fmpq(*Fraction(each).as_integer_ratio()) for each in coefficients], prec=degree + 1
        )

    if name == "cumulants":
        factors = [series(0, *(Fraction(a) / j for j, a in enumerate(terms[1:], 1))).exp()]
    elif name == "moments":
        shift, *law = scalars
        pairs = list(zip(law[::2], law[1::2], strict=True))
        factors = [series(0, shift).exp(), *(sum(series(w) * series(0, v * x).exp() for w, v in pairs) for x in terms)]
    else:
        factors = [series(1, x) if name == "subsets" else series(1, -x).inv() for x in terms]
    value = Fraction(str(math.prod(factors, start=series(1))[degree]))
    return value * (math.factorial(degree) if name in ("moments", "cumulants") else 1)


def fold_by_loops(name, reads):
    """Each read has the conditions of a term, and then the term."""
    terms = {place: read[-1] for place, read in enumerate(reads) if all(read[:-1])}
    if name == "prod":
        return math.prod(terms.values())
    winner = (max if "max" in name else min)(terms, key=terms.get, default=0)
    return winner if "arg" in name else terms.get(winner, 0)
