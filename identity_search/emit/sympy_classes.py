"""The source of the classes that a SymPy module needs beyond SymPy's own. It gets those that it uses."""

_ENTRIES = '''
class Entries(sp.tensor.array.ArrayComprehension):
    """SymPy's own class lays the array out, but leaves its entries unevaluated."""

    def doit(self, **hints):
        array = super().doit(**hints)
        return array if array is self else array.applyfunc(lambda entry: entry.doit(**hints))

'''
_QUOTIENT = '''
class Quotient(sp.Function):
    """Python's // on integers. The limits of an array may hold no fraction, so `floor` will not do."""

    @classmethod
    def eval(cls, top, bottom):
        return top // bottom if top.is_Integer else None

'''
_IF = '''
class If(sp.Function):
    """The value where the condition holds, and 0 elsewhere, even if the value is undefined there."""

    is_commutative = True

    @classmethod
    def eval(cls, condition, value):
        return {sp.true: value, sp.false: sp.S.Zero}.get(condition)

    def _eval_subs(self, old, new):
        condition = self.args[0].subs(old, new)
        return sp.S.Zero if condition is sp.false else If(condition, self.args[1].subs(old, new))

'''
_OF_ARRAYS = '''
class OfArrays(sp.Expr):
    """An entry of a function of whole arrays. It waits until their sizes and all indices around it are numbers."""

    is_commutative = True
    is_number = False

    def doit(self, **hints):
        function, arrays, indices = self.args
        if not arrays[0].is_shape_numeric or [each for each in self.free_symbols if each.is_nonnegative]:
            return self
        if function.name == "recurrence":
            return self.recurrence(*[array.doit(**hints).tolist() for array in arrays])
        if function.name.startswith("tensor"):
            return self.of_tensors(*[array.doit(**hints) for array in arrays])
        first, *rest = [sp.Matrix(array.doit(**hints).tolist()) for array in arrays]
        if function.name in ("prod", "max", "min", "argmax", "argmin"):  # a second array tells which entries count
            terms = {at: each for at, each in enumerate(first) if not rest or rest[0][at] != 0}
            if function.name == "prod":
                return sp.Mul(*terms.values())
            best = (sp.Max if "max" in function.name else sp.Min)(*terms.values()) if terms else sp.S.Zero
            places = [(at, sp.Eq(each, best)) for at, each in terms.items()]
            return sp.Piecewise(*places, (0, True)) if "arg" in function.name else best
        value = getattr(first, function.name)(*rest)
        return value[(*indices, 0)[:2]] if indices else value

    def of_tensors(self, *arrays):
        (function, _, indices), size = self.args, sp.prod(arrays[0].shape[: arrays[0].rank() // 2])
        first, *rest = [sp.Matrix(size, len(each) // size, sp.flatten(each.tolist())) for each in arrays]
        value = getattr(first, function.name.removeprefix("tensor"))(*rest)
        return sp.Array(list(value), arrays[-1].shape)[tuple(indices)] if indices else value

    def recurrence(self, a, b, start=()):
        (_, arrays, (time, *state)), rows = self.args, [start] if start and len(self.args[2]) == 2 else list(start)
        for step, term in enumerate(b):
            own = a[step] if len(arrays[0].shape) > len(arrays[1].shape) else a
            if state:
                rows.append([sum((c * h for c, h in zip(row, *rows[-1:] or [()])), x) for row, x in zip(own, term)])
            else:
                rows.append(sum((c * y for c, y in zip(own, rows[::-1])), term))
        return rows[time][state[0]] if state else rows[time]

'''
_QUANTILE = '''
class Quantile(sp.Expr):
    """Of the entries that are kept. It waits until they are all numbers."""

    is_commutative = True
    is_number = False

    def doit(self, **hints):
        if self.free_symbols or not self.args[1].is_shape_numeric:
            return self
        entries, kept = [sp.flatten(array.doit(**hints).tolist()) for array in self.args[1:3]]
        rising = sorted(each for each, flag in zip(entries, kept) if flag != 0)
        method, level = self.args[0].name, self.args[3].doit(**hints)
        if not rising or method == "rank":
            return rising[max(0, min(level, len(rising) - 1))] if rising else sp.nan
        place = (len(rising) - 1) * (level if method in ("median", "linear") else float(level))
        lower, upper = sp.floor(place), sp.ceiling(place)
        weights = {"lower": 0, "higher": 1, "midpoint": sp.S.Half, "nearest": round(float(place)) - lower}
        return rising[lower] + weights.get(method, place - lower) * (rising[upper] - rising[lower])

'''
_ROUNDED = '''
class Rounded(sp.Function):
    """The nearest number with so many significant bits."""

    @classmethod
    def eval(cls, value, bits):
        return sp.Rational(sp.Float(value.evalf(40), precision=int(bits))) if value.is_number else None

'''
_MASKED = '''
class Masked(sp.Function):
    """The value where the mask is not 0, and 0 elsewhere."""

    @classmethod
    def eval(cls, mask, value):
        return (sp.S.Zero if mask.is_zero else value) if mask.is_number else None

'''
_FILLED = '''
class Filled(sp.Function):
    """Where the mask is not 0, infinity times the sign, which is nan for the sign 0. Elsewhere the value."""

    @classmethod
    def eval(cls, mask, value, sign):
        return (value if mask.is_zero else sign * sp.oo) if mask.is_number else None

'''
_SHARE = '''
class Share(sp.Function):
    """The floor or ceiling of count / (a / b) * (c / d), as Python's floats compute it."""

    is_integer = True

    @classmethod
    def eval(cls, rounds_up, *integers):
        if all(each.is_Integer for each in integers):
            count, a, b, c, d = map(int, integers)
            return (sp.ceiling if rounds_up else sp.floor)(sp.Rational(count / (a / b) * (c / d)))

'''

CLASSES = {
    "Quotient": _QUOTIENT,
    "Entries": _ENTRIES,
    "If": _IF,
    "OfArrays": _OF_ARRAYS,
    "Quantile": _QUANTILE,
    "Rounded": _ROUNDED,
    "Masked": _MASKED,
    "Filled": _FILLED,
    "Share": _SHARE,
}
