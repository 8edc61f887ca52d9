"""The routines' quick paths, at sizes and types that the programs of the other tests do not reach."""

import builtins
import itertools
import symtable
from fractions import Fraction
from functools import cache
from types import ModuleType

import numpy as np
import pytest

from identity_search.emit.code.copying import copy_routines, definitions

SIGNS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


@cache
def assemble(folder):
    """Every routine as an export has it, with the folder's overrides."""
    module = ModuleType(folder)
    imports_first = sorted((copy() for copy in definitions(folder).values()), key=lambda each: not each.is_import)
    exec("\n".join(each.source for each in imports_first), vars(module))
    return module


arrays = assemble("arrays")


@pytest.fixture(params=["arrays", "tensors"])
def back_end(request):
    """Its routines, and the function that makes their operands."""
    if request.param == "arrays":
        return arrays, np.asarray
    convert = pytest.importorskip("torch", reason="PyTorch is not installed").tensor
    return assemble("tensors"), convert


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("axis", [0, 1, -2])
def test_a_slice_has_zeros_beyond_both_ends(rng, back_end, axis):
    routines, convert = back_end
    x = rng.normal(size=(2, 3, 4))
    wide = np.moveaxis(np.pad(np.moveaxis(x, axis, 0), [(6, 6), (0, 0), (0, 0)]), 0, axis)
    for start, stop in itertools.combinations_with_replacement(range(-6, 7), 2):
        wanted = wide.take(np.arange(start, stop) + 6, axis)
        assert np.array_equal(routines.slice_with_zeros(convert(x), start, stop, axis), wanted)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("weights", [(9, 3, 2), (9, 1, 2)])
def test_each_batch_has_groups_of_its_own(rng, back_end, order, weights):
    routines, convert = back_end
    u, v = (np.array(rng.integers(0, 4, (length, 3)), order=order) for length in (9, 5))
    x, related = rng.normal(size=weights), u == v[:, None]
    groups = routines.equal_groups(convert(u), convert(v))
    assert np.array_equal(routines.group_counts(groups), related.sum(axis=1))
    assert np.allclose(routines.group_sums(groups, convert(x)), (related[..., None] * x).sum(axis=1))


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2], [1, 2, 5], [-7, 0, 3], [-7, 3, 10**12], [10**12, 10**12 + 2], [0.0, 2.0], [0.0, 2.5], [2.0, 2.0**31]],
)
@pytest.mark.parametrize("asked", [np.arange(4), np.arange(4.0), np.arange(4) / 2, np.arange(0)])
def test_labels_of_any_kind_are_grouped(rng, back_end, labels, asked):
    routines, convert = back_end
    key, x = np.concatenate([np.full(20, labels[0]), rng.choice(labels, 20)]), rng.normal(size=(40, 2))
    for others in (key, asked):
        u = convert(key)
        groups = routines.equal_groups(u, u if others is key else convert(others))
        assert np.allclose(routines.group_sums(groups, convert(x)), (key == others[:, None]) @ x)


def test_labels_in_a_small_range_are_their_own_codes(back_end):
    """A sort would number them 1, 0, 1, and 0."""
    routines, convert = back_end
    u, v, span = routines.equal_groups(convert(np.array([5, 2, 5])), convert(np.array([2.0])))
    assert (u.tolist(), v.tolist(), span) == ([5, 2, 5], [2], 6)


def test_rows_are_added_across_blocks(rng):
    rows, x = rng.integers(0, 3, 9000), rng.normal(size=(9000, 5))
    assert np.allclose(arrays.sums_by_row(x, rows, 3), (rows == np.arange(3)[:, None]) @ x)


def test_a_cyclic_slice_wraps_any_number_of_times(rng):
    x = rng.normal(size=(3, 4))
    for starts, counts in rng.integers([[-9], [0]], 10, size=(60, 2, 2)).tolist():
        rows, columns = (np.arange(start, start + count) for start, count in zip(starts, counts, strict=True))
        found = arrays.cyclic_slice(x, tuple(starts), tuple(counts))
        assert np.array_equal(found, x[np.ix_(rows % 3, columns % 4)])
        assert not np.shares_memory(found, x)


@pytest.mark.parametrize("largest", [2**15 - 1, 2**15, -(2**15) - 1])
def test_positions_are_narrowed_only_if_they_fit(largest):
    assert arrays.narrow_integers(np.array([0, largest])).tolist() == [0, largest]


@pytest.mark.parametrize("count", [1, 2])
def test_a_tensor_product_in_any_order_of_storage(rng, count):
    for order in itertools.permutations(range(4)):
        large = rng.normal(size=(3, 4, 5, 17)).transpose(order)
        small = rng.normal(size=(*large.shape[-count:], 2))
        wanted = np.tensordot(large, small, count)
        assert np.allclose(arrays.tensor_product(large, small, count), wanted)
        assert np.allclose(arrays.tensor_product(small.T, large.T, count), wanted.T)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [(np.int8, -128, 128), (np.uint64, 2**64 - 9, 2**64), (int, -9, 9999)]
)
def test_small_ranges_of_integers_are_sorted_and_grouped_without_comparing(rng, dtype, low, high):
    key = rng.integers(low, high, 300, dtype)
    assert arrays.sorted_key(key).tolist() == key[arrays.ranking_of(key)].tolist() == sorted(key.tolist())
    assert np.array_equal(arrays.group_counts(arrays.equal_groups(key, key[:50])), (key == key[:50, None]).sum(axis=1))


@pytest.mark.parametrize(("first", "second"), list(itertools.product(SIGNS, repeat=2)))
def test_keys_that_are_sorted_beforehand(rng, first, second):
    x, y, weights = rng.integers(0, 40, 150), rng.normal(size=150), rng.normal(size=(150, 2))
    sorted_x, sorted_y = arrays.presort_key(x), arrays.presort_key(y)
    related = SIGNS[first](x, x[:, None]) & SIGNS[second](y, y[:, None])
    halvings = arrays.two_orders(1, first, sorted_x, sorted_x, second, sorted_y, sorted_y)
    assert np.allclose(arrays.dominance_sums(halvings, weights), related @ weights)
    unweighted = arrays.two_orders(0, first, sorted_x, sorted_x, second, sorted_y, sorted_y)
    assert np.array_equal(arrays.dominance_counts(unweighted), related.sum(axis=1))
    prefixes = arrays.one_order(first, sorted_x, 20 * y)
    assert np.allclose(arrays.order_sums(prefixes, weights), SIGNS[first](x, 20 * y[:, None]) @ weights)


@pytest.mark.parametrize("length", [0, 1, 31, 63, 64, 65, 300])
def test_counts_under_two_orders_in_batches(rng, back_end, length):
    routines, convert = back_end
    u, v = rng.integers(0, 50, (2, 2, length, 3))
    wanted = ((u[0] < v[0][:, None]) & (u[1] >= v[1][:, None])).sum(axis=1)
    u, v = convert(u), convert(v)
    assert np.array_equal(routines.two_orders(0, "<", u[0], v[0], ">=", u[1], v[1]).counts, wanted)


@pytest.mark.parametrize("scale", [1, 10**5000, Fraction(1, 7), 0], ids=["integers", "huge", "fraction", "zero"])
def test_a_long_convolution_of_exact_numbers(rng, scale):
    c, x = rng.integers(-99, 99, (2, 70))
    got = arrays.lagged_sums(c.astype(object) * scale, x.astype(object), (0, 1, -1, 0, 139))
    assert np.all(got == np.convolve(c, x).astype(object) * scale)


@pytest.mark.parametrize("inner", [1, -1])
@pytest.mark.parametrize("outer", [1, -1])
@pytest.mark.parametrize("is_cyclic", [0, 1])
def test_transforms_of_one_array_with_itself_and_on_two_axes(rng, back_end, outer, inner, is_cyclic):
    """A cyclic axis of 12 is transformed as it stands in both back ends, and one of 10 only in NumPy."""
    routines, convert = back_end
    for c in (rng.normal(size=(12, 10)), rng.normal(size=(12, 10)) + 1j):
        lags = [3 + outer * np.arange(n)[:, None] + inner * np.arange(n) for n in c.shape]
        rows, columns = (
            lag % len(lag) if is_cyclic else np.where((lag >= 0) & (lag < len(lag)), lag, -1) for lag in lags
        )
        dense = np.pad(c, (0, 1))[rows[:, None, :, None], columns[:, None, :]]
        both = convert(c)
        got = routines.lagged_sums(both, both, *((3, outer, inner, is_cyclic, n) for n in c.shape))
        assert np.allclose(got, np.tensordot(dense, c))


@pytest.mark.parametrize("terms", [3, 100, 300])
@pytest.mark.parametrize(("start", "count"), [(-500, 400), (-20, 30), (250, 400), (690, 400), (1100, 400)])
def test_any_stretch_of_a_convolution_of_vectors(rng, back_end, terms, start, count):
    routines, convert = back_end
    c, x = rng.normal(size=700), rng.normal(size=terms)
    wanted = np.pad(np.convolve(c, x), 1000)[1000 + start :][:count]
    assert np.allclose(routines.lagged_sums(convert(c), convert(x), (start, 1, -1, 0, count)), wanted)


@pytest.mark.parametrize("shape", [(5000,), (5000, 2), (700, 13)])
@pytest.mark.parametrize("order", "CF")
def test_windows_and_running_sums_span_tiles(rng, monkeypatch, shape, order):
    monkeypatch.setattr(arrays, "TILE", 256)
    integers = rng.integers(-99, 99, shape)
    totals = np.concatenate([0 * integers[:1], integers.cumsum(axis=0)])
    x = np.array(integers, np.float32, order=order)
    assert np.array_equal(arrays.sums_before(x, 0, 1, len(x) + 1), totals)
    x[333] = np.nan
    for width in (1, 16, 17, 18, 51, 100, len(x) - 2, len(x) - 1, len(x)):
        lows = np.arange(-3, len(x))
        wanted = totals[np.clip(lows + width, 0, len(x))] - totals[np.maximum(lows, 0)] + 0.0
        wanted[(lows <= 333) & (lows + width > 333)] = np.nan
        assert np.array_equal(arrays.window_sums(x, -3, width - 3, 1, len(lows)), wanted, equal_nan=True)


@pytest.mark.parametrize("g", [None, -0.99])
def test_chunks_carry_their_state_from_one_group_to_the_next(rng, g):
    q, k, v = rng.normal(size=(3, 2, 700, 30))
    lag = np.arange(700)[:, None] - np.arange(700)
    assert np.allclose(arrays.chunked_products(q, k, v, 1, 0, g), np.tril(q @ k.mT * (g or 1) ** abs(lag)) @ v)


def test_each_copied_routine_brings_all_that_it_needs():
    """Each name that its source leaves open is a builtin, or is copied with it."""

    def open_names(table):
        own = {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
        return own.union(*map(open_names, table.get_children()))

    for folder in ("arrays", "tensors"):
        for name in definitions(folder):
            table = symtable.symtable("\n".join(each.source for each in copy_routines(folder, [name])), name, "exec")
            defined = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
            assert open_names(table) <= defined | set(dir(builtins)), name
