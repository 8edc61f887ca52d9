"""The one table of what can be called, by its full name. To add a spelling, add a row.

A row's annotations say how its arguments are read: see `calls.py`. `formula.` rows are bare names in a formula,
`numpy.ndarray.` and `torch.Tensor.` rows are methods, and a name that starts with a dot is an attribute.
"""

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeAlias, get_args

from identity_search.ir.formula import scalars
from identity_search.ir.formula.scalars import ONE, ZERO
from identity_search.ir.monoids import ARGMAX, ARGMIN, MAX, MIN
from identity_search.ir.number_types import FloatDtype
from identity_search.read.infinities import INFINITY, NAN
from identity_search.read.library import (
    creation,
    distances,
    entrywise,
    folds,
    index_sets,
    matrices,
    quantiles,
    reductions,
    reshaping,
    selections,
    shapes,
    shares,
    softmax,
    solvers,
    spectra,
    torch_forms,
)
from identity_search.read.library.creation import DataType
from identity_search.read.library.entrywise import binary, comparison, connective, unary
from identity_search.read.library.recurrence import recurrence
from identity_search.read.values import conditions, items, operators
from identity_search.read.values.items import Item, Subscripted

Spellings: TypeAlias = dict[str, Callable[..., Item]]


def _elementary(names: str) -> Spellings:
    return {name: unary(partial(entrywise.elementary, name)) for name in names.split()}


def _pick_rows(rows: Spellings, names: str) -> Spellings:
    """`new=old` gives a row another name."""
    return {name.partition("=")[0]: rows[name.rpartition("=")[2]] for name in names.split()}


def _operator(kind: type) -> Callable[..., Item]:
    def row(x: Item, other: Item) -> Item:
        return operators.binary(kind, *(creation.as_array(side) for side in (x, other)))

    return row


_SHARED: Spellings = {
    **_elementary("exp expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh abs sign floor ceil conj real imag"),
    **_elementary("arcsin arccos arctan arcsinh arccosh arctanh"),
    "arctan2": binary(partial(scalars.call, "arctan2")),
    "maximum": binary(entrywise.maximum),
    "minimum": binary(entrywise.minimum),
    "add": _operator(ast.Add),
    "subtract": _operator(ast.Sub),
    "multiply": _operator(ast.Mult),
    "divide": _operator(ast.Div),
    "pow": _operator(ast.Pow),
    "remainder": _operator(ast.Mod),
    "floor_divide": _operator(ast.FloorDiv),
    "matmul": _operator(ast.MatMult),
    "negative": unary(entrywise.negative),
    "square": unary(scalars.square),
    "reciprocal": unary(scalars.inverse),
    "exp2": unary(partial(scalars.power, scalars.number(2))),
    "trunc": unary(entrywise.truncate),
    "round": entrywise.round_to,
    "sinc": unary(entrywise.sinc),
    "angle": unary(entrywise.angle),
    "deg2rad": unary(entrywise.radians),
    "rad2deg": unary(entrywise.degrees),
    "hypot": binary(entrywise.hypot),
    "heaviside": binary(entrywise.heaviside),
    "logaddexp": binary(entrywise.log_add_exp),
    "clip": entrywise.clip,
    "where": selections.where,
    "isnan": entrywise.is_nan,
    "isinf": entrywise.is_infinite,
    "isfinite": entrywise.is_finite,
    "nansum": selections.nan_total,
    "nanmean": selections.nan_mean,
    "isclose": entrywise.is_close,
    "not_equal": comparison(conditions.COMPARISONS[ast.NotEq]),
    "less": comparison(conditions.COMPARISONS[ast.Lt]),
    "less_equal": comparison(conditions.COMPARISONS[ast.LtE]),
    "greater": comparison(conditions.COMPARISONS[ast.Gt]),
    "greater_equal": comparison(conditions.COMPARISONS[ast.GtE]),
    "logical_and": connective(conditions.CONNECTIVES[ast.BitAnd]),
    "logical_or": connective(conditions.CONNECTIVES[ast.BitOr]),
    "logical_xor": connective(conditions.CONNECTIVES[ast.BitXor]),
    "logical_not": entrywise.logical_not,
    "sum": reductions.total,
    "mean": reductions.mean,
    "prod": folds.product,
    "cumprod": folds.running(folds.product),
    "argmax": partial(folds.place_of_extreme, ARGMAX),
    "argmin": partial(folds.place_of_extreme, ARGMIN),
    "cumsum": reductions.running_total,
    "amax": partial(folds.extreme, MAX),
    "amin": partial(folds.extreme, MIN),
    "any": reductions.any_of,
    "all": reductions.all_of,
    "count_nonzero": reductions.count_nonzero,
    "dot": matrices.dot,
    "vdot": matrices.vdot,
    "inner": matrices.inner,
    "outer": matrices.outer,
    "einsum": matrices.einsum,
    "tensordot": matrices.tensordot,
    "trace": matrices.trace,
    "diag": matrices.diag,
    "tril": partial(matrices.triangle, True),
    "triu": partial(matrices.triangle, False),
    "corrcoef": matrices.correlation,
    "asarray": creation.to_array,
    "eye": creation.eye,
    "full": creation.full,
    "zeros_like": partial(creation.constant_like, ZERO),
    "empty_like": partial(creation.constant_like, ZERO),
    "ones_like": partial(creation.constant_like, ONE),
    "full_like": creation.full_like,
    "arange": creation.arange,
    "linspace": creation.linspace,
    "swapaxes": shapes.swap_axes,
    "moveaxis": shapes.move_axis,
    "squeeze": shapes.squeeze,
    "reshape": reshaping.reshape,
    "ravel": reshaping.ravel,
    "kron": reshaping.kron,
    "broadcast_to": shapes.broadcast_to,
    "flip": shapes.flip,
    "tile": shapes.tile,
    "unique": selections.unique,
    "roll": shapes.roll,
    "diff": shapes.difference,
    "concatenate": shapes.concatenate,
    "stack": shapes.stack,
    "vstack": shapes.vertical_stack,
    "hstack": shapes.horizontal_stack,
    "column_stack": shapes.column_stack,
}
_SHORT_ARCS = "asin=arcsin acos=arccos atan=arctan asinh=arcsinh acosh=arccosh atanh=arctanh atan2=arctan2"
_SHARED |= _pick_rows(_SHARED, f"{_SHORT_ARCS} absolute=abs true_divide=divide concat=concatenate")

_LINALG: Spellings = {
    "norm": reductions.norm,
    "inv": matrices.inverse,
    "pinv": matrices.pseudo_inverse,
    "solve": matrices.solve,
    "det": matrices.determinant,
    "matrix_power": matrices.matrix_power,
    "multi_dot": matrices.multi_dot,
    "vecdot": matrices.vecdot,
    "slogdet": matrices.log_determinant,
    "lstsq": matrices.least_squares,
    "eigvalsh": spectra.hermitian_eigenvalues,
    "eigh": spectra.hermitian_pairs,
    "eigvals": partial(spectra.eigenvalues, "either"),
    "eig": partial(spectra.eigenpairs, "either"),
    "svdvals": spectra.singular_values,
    "svd": spectra.singular_triples,
}
_COMPLEX_SPECTRA: Spellings = {
    "eigvals": partial(spectra.eigenvalues, "complex"),
    "eig": partial(spectra.eigenpairs, "complex"),
}
_SCIPY_SOLVERS: Spellings = {
    "solve": solvers.scipy_solve,
    "solve_triangular": solvers.scipy_triangular,
    "lu_factor": solvers.lu_factor,
    "lu_solve": solvers.lu_solve,
    "cholesky": solvers.scipy_cholesky,
    "cho_factor": solvers.cho_factor,
    "cho_solve": solvers.cho_solve,
}
_TORCH_SOLVERS: Spellings = {
    "pinv": solvers.torch_pseudo_inverse,
    "lstsq": solvers.torch_least_squares,
    "solve_triangular": solvers.torch_triangular,
}
_SCIPY_SPECTRA: Spellings = {
    "eigh": spectra.scipy_hermitian_pairs,
    "eigvalsh": spectra.scipy_hermitian_eigenvalues,
}
_TORCH_SPECTRA: Spellings = {
    "eigvalsh": spectra.torch_hermitian_eigenvalues,
    "eigh": spectra.torch_hermitian_pairs,
}

_NUMPY: Spellings = {
    **_SHARED,
    **_elementary("cbrt"),
    **_pick_rows(
        _SHARED, "fabs=abs conjugate=conj power=pow float_power=pow mod=remainder around=round max=amax min=amin"
    ),
    **_pick_rows(_SHARED, "radians=deg2rad degrees=rad2deg fmax=maximum fmin=minimum asanyarray=asarray"),
    "equal": comparison(conditions.equal),
    "rint": unary(entrywise.round_half_even),
    "average": reductions.average,
    "var": reductions.variance,
    "std": reductions.deviation,
    "median": quantiles.median,
    "quantile": partial(quantiles.quantile, 1),
    "percentile": partial(quantiles.quantile, 100),
    "sort": quantiles.sort,
    "partition": quantiles.partition,
    "ptp": folds.spread,
    "vecdot": matrices.vecdot,
    "diagonal": matrices.diagonal,
    "cov": matrices.covariance,
    "convolve": matrices.convolution,
    "correlate": matrices.cross_correlation,
    "array": shapes.copy,
    "copy": shapes.copy,
    "shape": shapes.shape_of,
    "size": shapes.size_of,
    "ndim": shapes.rank_of,
    "zeros": partial(creation.constant, ZERO),
    "empty": partial(creation.constant, ZERO),
    "ones": partial(creation.constant, ONE),
    "identity": creation.eye,
    "tri": creation.tri,
    "tril_indices": partial(selections.triangle_indices, True),
    "triu_indices": partial(selections.triangle_indices, False),
    "diag_indices": selections.diagonal_indices,
    "diag_indices_from": selections.diagonal_indices_from,
    "meshgrid": selections.mesh,
    "transpose": shapes.transpose,
    "matrix_transpose": shapes.matrix_transpose,
    "expand_dims": shapes.expand_dims,
    "take": shapes.take,
    "delete": selections.delete,
    "setdiff1d": selections.set_difference,
    "append": shapes.append,
    "pad": shapes.pad,
    "repeat": shapes.repeat,
    "atleast_1d": partial(shapes.at_least, 1),
    "atleast_2d": partial(shapes.at_least, 2),
    "ascontiguousarray": creation.to_array,
    "fromiter": creation.from_iterable,
    "nonzero": selections.nonzero,
    "flatnonzero": selections.flat_nonzero,
    "tril_indices_from": partial(selections.triangle_indices_from, True),
    "triu_indices_from": partial(selections.triangle_indices_from, False),
    "indices": selections.all_indices,
    "ix_": selections.open_mesh,
    "ndindex": index_sets.grid,
    "lib.stride_tricks.sliding_window_view": shapes.windows,
}
_UFUNCS = "add subtract multiply divide power maximum minimum equal not_equal less less_equal greater greater_equal"
_NUMPY |= {
    f"{name}.outer": matrices.every_pair(row)
    for name, row in _NUMPY.items()
    if row in _pick_rows(_NUMPY, _UFUNCS).values()
}
_REDUCTIONS = _pick_rows(_SHARED, "add=sum multiply=prod maximum=amax minimum=amin logical_and=all logical_or=any")
_REDUCTIONS["logaddexp"] = softmax.log_sum_exp
_NUMPY |= {f"{name}.reduce": folds.along_first_axis(row) for name, row in _REDUCTIONS.items()}
_NUMPY |= {f"{name}.accumulate": folds.running(row, 0) for name, row in _REDUCTIONS.items()}

_NDARRAY: Spellings = {
    **_pick_rows(
        _NUMPY, "mean prod var std max min any all cumsum dot trace diagonal clip round conj conjugate copy take"
    ),
    **_pick_rows(_NUMPY, "transpose swapaxes squeeze reshape ravel flatten=ravel repeat nonzero"),
    **_pick_rows(_NUMPY, ".T=transpose .mT=matrix_transpose .shape=shape .size=size .ndim=ndim .real=real .imag=imag"),
    **_pick_rows(_NUMPY, "cumprod argmax argmin"),
    ".dtype": DataType.of,
    "sum": reductions.method_total,
    "astype": creation.as_type,
    "item": creation.python_number,
    "tolist": creation.as_nested_list,
}

_SPECIAL: Spellings = {
    "expit": unary(entrywise.sigmoid),
    "xlogy": binary(entrywise.x_log_y),
    "logsumexp": softmax.log_sum_exp,
    "softmax": softmax.softmax,
    "log_softmax": softmax.log_softmax,
}

_MATH: Spellings = {
    **_pick_rows(_NUMPY, "exp exp2 expm1 log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh fabs floor ceil trunc"),
    **_pick_rows(_NUMPY, f"{_SHORT_ARCS} hypot pow radians degrees isnan isinf isfinite"),
    "log": entrywise.logarithm,
    "fsum": reductions.python_total,
    "prod": folds.python_product,
    "factorial": scalars.factorial,
    "comb": scalars.binomial,
    "perm": scalars.arrangements,
    "dist": distances.between_points,
}

_STATISTICS: Spellings = {
    **dict.fromkeys(("mean", "fmean"), reductions.python_mean),
    "median": partial(quantiles.python_median, "median"),
    "median_low": partial(quantiles.python_median, "lower"),
    "median_high": partial(quantiles.python_median, "higher"),
}

_ITERTOOLS: Spellings = {
    "combinations": index_sets.combinations,
    "combinations_with_replacement": index_sets.multisets,
    "permutations": index_sets.permutations,
    "product": index_sets.product,
    "pairwise": index_sets.pairwise,
    "chain": index_sets.chain_items,
    "accumulate": reductions.accumulate_items,
}

_BUILTINS: Spellings = {
    **_pick_rows(_NUMPY, "abs pow round=rint"),
    "sum": reductions.python_total,
    "max": partial(folds.python_extreme, MAX),
    "min": partial(folds.python_extreme, MIN),
    "any": reductions.python_test(reductions.any_of),
    "all": reductions.python_test(reductions.all_of),
    "len": index_sets.length,
    "range": index_sets.span,
    "list": index_sets.as_list,
    "tuple": index_sets.as_tuple,
    "set": selections.as_set,
    "zip": index_sets.zip_items,
    "enumerate": index_sets.enumerate_items,
    "sorted": quantiles.python_sort,
    "reversed": index_sets.reverse_items,
}

_TORCH: Spellings = {
    **_SHARED,
    **_pick_rows(_SHARED, "sub=subtract mul=multiply div=divide neg=negative mm=matmul bmm=matmul mv=matmul"),
    **_pick_rows(_SHARED, "ne=not_equal lt=less le=less_equal gt=greater ge=greater_equal cat=concatenate"),
    **_pick_rows(_SHARED, "as_tensor=asarray detach=asarray transpose=swapaxes movedim=moveaxis"),
    **_pick_rows(
        _NUMPY, "eq=equal tensor=array clone=array t=transpose permute=transpose unsqueeze=expand_dims numel=size"
    ),
    **_pick_rows(_SPECIAL, "sigmoid=expit xlogy logsumexp softmax log_softmax"),
    **_pick_rows(_LINALG, "inverse=inv det slogdet matrix_power"),
    "pinverse": solvers.torch_pseudo_inverse,
    "logdet": solvers.torch_log_determinant,
    "median": quantiles.torch_median,
    "quantile": quantiles.torch_quantile,
    "kthvalue": quantiles.torch_kth_value,
    "sort": quantiles.torch_sort,
    "flatten": shapes.flatten,
    "unflatten": reshaping.unflatten,
    "tril_indices": partial(selections.torch_triangle_indices, True),
    "triu_indices": partial(selections.torch_triangle_indices, False),
    "relu": unary(entrywise.relu),
    "rsqrt": unary(lambda value: scalars.inverse(scalars.call("sqrt", value))),
    "complex": binary(entrywise.from_parts),
    "masked_select": torch_forms.masked_select,
    **dict.fromkeys(("clip", "clamp", "clamp_min"), torch_forms.clamp),
    "clamp_max": torch_forms.clamp_max,
    **{name: binary(partial(entrywise.with_tie, name, "halves")) for name in ("maximum", "minimum")},
    "masked_fill": torch_forms.masked_fill,
    "where": torch_forms.where,
    "var": torch_forms.with_correction(reductions.variance),
    "std": torch_forms.with_correction(reductions.deviation),
    "max": partial(torch_forms.extreme, MAX),
    "min": partial(torch_forms.extreme, MIN),
    "cummax": partial(torch_forms.running_extreme, MAX),
    "cummin": partial(torch_forms.running_extreme, MIN),
    "logcumsumexp": folds.running(softmax.log_sum_exp),
    "norm": torch_forms.norm,
    "cov": torch_forms.covariance,
    "cdist": distances.in_norm,
    "pdist": distances.pairs_in_norm,
    "cosine_similarity": torch_forms.cosine_similarity,
    "diagonal": torch_forms.diagonal,
    "tensordot": torch_forms.tensordot,
    "einsum": torch_forms.einsum,
    "diag_embed": matrices.diagonal_matrices,
    "adjoint": torch_forms.adjoint,
    "zeros": partial(torch_forms.constant, ZERO),
    "empty": partial(torch_forms.constant, ZERO),
    "ones": partial(torch_forms.constant, ONE),
}
_FLOATS = {dtype: DataType("float", dtype) for dtype in get_args(FloatDtype)}
_TORCH_FLOATS = {"half": "float16", "bfloat16": "bfloat16", "float": "float32", "double": "float64"}
_NOT_METHODS = (
    "einsum tensordot asarray as_tensor tensor eye full zeros empty ones zeros_like empty_like ones_like full_like "
    "arange linspace concatenate concat cat stack vstack hstack column_stack cdist pdist cosine_similarity real imag "
    "tril_indices triu_indices complex"
)
_TENSOR: Spellings = {
    **{name: row for name, row in _TORCH.items() if name not in _NOT_METHODS.split()},
    **_pick_rows(_NDARRAY, ".T .mT .shape .ndim .real .imag .dtype item tolist view=reshape dim=.ndim"),
    **_pick_rows(_SHARED, "contiguous=asarray cpu=asarray numpy=asarray .data=asarray"),
    **dict.fromkeys(("to", "type_as", "type"), torch_forms.convert_type),
    **{name: _FLOATS[dtype].cast for name, dtype in _TORCH_FLOATS.items()},
    **{name: DataType("int").cast for name in ("int", "long")},
    "bool": DataType("bool").cast,
    **dict.fromkeys(("cfloat", "cdouble"), DataType("complex").cast),
    ".mH": torch_forms.adjoint,
    ".device": torch_forms.device,
    "where": torch_forms.keep_where,
    "size": torch_forms.size,
    **dict.fromkeys(("reshape_as", "view_as"), reshaping.reshape_as),
    "expand": torch_forms.expand,
    "expand_as": torch_forms.expand_as,
    "repeat": shapes.tile,
    "unfold": torch_forms.unfold,
    "new_zeros": partial(torch_forms.constant_beside, ZERO),
    "new_ones": partial(torch_forms.constant_beside, ONE),
}
_FUNCTIONAL: Spellings = {
    **_pick_rows(_TORCH, "relu sigmoid tanh softmax log_softmax cosine_similarity pdist"),
    "silu": unary(lambda value: scalars.multiply((value, entrywise.sigmoid(value)))),
    "logsigmoid": unary(lambda value: entrywise.negative(entrywise.log_add_exp(ZERO, entrywise.negative(value)))),
    "elu": torch_forms.elu,
    "leaky_relu": torch_forms.leaky_relu,
    "softplus": torch_forms.softplus,
    "normalize": torch_forms.normalize,
    "pad": torch_forms.pad,
    "conv1d": torch_forms.conv1d,
    "avg_pool1d": torch_forms.avg_pool1d,
    "linear": torch_forms.linear,
    "mse_loss": torch_forms.loss(scalars.square),
    "l1_loss": torch_forms.loss(entrywise.absolute),
    "huber_loss": torch_forms.huber_loss,
    "smooth_l1_loss": torch_forms.smooth_l1_loss,
    "margin_ranking_loss": torch_forms.margin_ranking_loss,
}

_FORMULA: Spellings = {
    **_SPECIAL,
    **_MATH,
    **_LINALG,
    **{name: row for name, row in _NUMPY.items() if "." not in name},
    **_ITERTOOLS,
    **_BUILTINS,
    **_pick_rows(_NUMPY, "any all"),
    **_pick_rows(_TORCH, "sigmoid relu detach"),
    "float_floor": shares.float_floor,
    "float_ceil": shares.float_ceil,
    **_pick_rows(_FUNCTIONAL, "elu"),
    "softplus": unary(partial(entrywise.log_add_exp, ZERO)),
    "sum": reductions.bare_total,
    "fsum": reductions.bare_total,
    "mean": reductions.bare_mean,
    "prod": folds.bare_product,
    "index_of_max": partial(folds.index_of_extreme, ARGMAX),
    "index_of_min": partial(folds.index_of_extreme, ARGMIN),
    "kthvalue": quantiles.kth_value,
    "masked": binary(partial(scalars.call, "masked")),
    "chain": matrices.chain,
    "recurrence": recurrence,
    "sliding_window_view": shapes.windows,
    "binary": index_sets.binary,
    "signs": index_sets.signs,
    "bernoulli": index_sets.bernoulli,
    "normal": index_sets.normal,
}


def _table(libraries: Mapping[str, Spellings]) -> Spellings:
    return {f"{library}.{name}": row for library, rows in libraries.items() for name, row in rows.items()}


SPELLINGS = _table(
    {
        "formula": _FORMULA,
        "builtins": _BUILTINS,
        "math": _MATH,
        "cmath": {"exp": unary(lambda value: entrywise.exp(items.scalar(DataType("complex").cast(value))))},
        "itertools": _ITERTOOLS,
        "statistics": _STATISTICS,
        "numpy": _NUMPY,
        "numpy.linalg": _LINALG
        | {"pinv": matrices.numpy_pseudo_inverse, "trace": matrices.last_trace, "cholesky": solvers.cholesky},
        "numpy.ndarray": _NDARRAY,
        "scipy.special": _SPECIAL,
        "scipy.linalg": _pick_rows(_LINALG, "norm inv pinv det svdvals svd")
        | _SCIPY_SOLVERS
        | _SCIPY_SPECTRA
        | _COMPLEX_SPECTRA
        | _pick_rows(_SHARED, "kron"),
        "scipy.spatial.distance": {
            "cdist": distances.by_name,
            "pdist": distances.pairs_by_name,
            "squareform": distances.square_form,
            "euclidean": distances.between_points,
        },
        "operator": {"add": partial(operators.binary, ast.Add), "mul": partial(operators.binary, ast.Mult)},
        "numba": {"prange": index_sets.span},
        "torch": _TORCH,
        "torch.linalg": _LINALG
        | _TORCH_SOLVERS
        | _TORCH_SPECTRA
        | _COMPLEX_SPECTRA
        | {"vector_norm": reductions.vector_norm},
        "torch.nn.functional": _FUNCTIONAL,
        "torch.Tensor": _TENSOR,
    }
)


def _each(names: Iterable[str], value: Item) -> dict[str, Item]:
    return dict.fromkeys(names, value)


CONSTANTS: dict[str, Item] = {
    **_each(("formula.pi", "math.pi", "cmath.pi", "numpy.pi", "torch.pi"), entrywise.PI),
    **_each(("math.e", "numpy.e", "torch.e"), entrywise.exp(ONE)),
    "math.tau": scalars.multiply((scalars.number(2), entrywise.PI)),
    **_each(("formula.inf", "math.inf", "numpy.inf", "torch.inf"), INFINITY),
    **_each(("formula.nan", "math.nan", "numpy.nan", "torch.nan"), NAN),
    "numpy.newaxis": None,
    **_each(("formula.r_", "numpy.r_"), Subscripted(selections.joined_ranges)),
    **_each(("formula.bool", "builtins.bool", "numpy.bool_", "torch.bool"), DataType("bool")),
    **_each(
        ("formula.int", "builtins.int", "numpy.int64", "numpy.int32", "torch.int64", "torch.int32"), DataType("int")
    ),
    **_each(("formula.float", "builtins.float"), _FLOATS["float64"]),
    **{f"{library}.{name}": dtype for library in ("formula", "torch") for name, dtype in _FLOATS.items()},
    **{f"numpy.{name}": dtype for name, dtype in _FLOATS.items() if name != "bfloat16"},
    **_each(("builtins.complex", "numpy.complex128", "numpy.complex64"), DataType("complex")),
    **_each(("torch.complex128", "torch.complex64"), DataType("complex")),
}
