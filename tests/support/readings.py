"""The value of what the reader made, to compare with what Python computes."""

import itertools
import linecache
import math
import textwrap
from dataclasses import replace

import numpy as np
from oracle import NoValue, arguments_of, float_inputs, is_close, strictly
from programs import answer_of

from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.ir.answer import Source
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats

_CELLS = itertools.count()


def is_covered(formula, sizes):
    """Whether the reading claims anything at these sizes."""
    return all(length.at(sizes) >= 0 for length in formula.conditions)


def graph_value(formula, values, sizes):
    """`values` holds the inputs by name."""
    return to_floats(reference_value(formula, [values[each.name] for each in formula.signature.inputs], sizes))


def function_from(source, name="f"):
    """The function that this code defines, as a notebook's cell would: its source is only in `linecache`."""
    source, file = textwrap.dedent(source).lstrip("\n"), f"<cell {next(_CELLS)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = {"np": np, "math": math, "itertools": itertools}
    exec(compile(source, file, "exec"), names)
    return names[name]


def function_of_lines(parameters, body, before=""):
    """The lines of the body are parted by `;;`. Each `>` at the start of one is a level of indentation."""
    lines = [line.strip() for line in body.split(";;")]
    lines = ["    " * (1 + len(line) - len(line.lstrip(">"))) + line.lstrip("> ") for line in lines]
    return function_from("\n".join([before, f"def f({parameters}):", *lines]))


def count_matching_calls(function, signature, all_sizes, rng, convert=None):
    """Reads the function, and compares the graph and its text with real calls. Returns how many had a value."""
    formula = read_function(function, signature, tensors=convert is not None)
    forms, count = [formula, lower(formula.text, signature)], 0
    for sizes in all_sizes:
        values = float_inputs(signature, sizes, rng, ties=rng.random() < 0.5)
        arguments = [np.array(each) if np.ndim(each) else each for each in arguments_of(signature, values)]
        try:
            expected = strictly(function, *(map(convert, arguments) if convert else arguments))
        except NoValue:
            continue
        if is_covered(formula, sizes) and expected.size:
            for each in forms:
                assert is_close(graph_value(each, values, sizes), expected), (sizes, formula.text)
            count += 1
    return count


def derived_answer(function, declarations, size=2000, tensors=True):
    """The form that `find` would choose at this size, or at these by name, with nothing verified."""
    formula = read_function(function, Signature.parse(declarations), tensors=tensors)
    signature = formula.signature
    typical = tuple(size[dim] if isinstance(size, dict) else size if dim in "nm" else 8 for dim in signature.dims)
    derivation = Chooser(formula, typical, Budget()).derive()
    answer = answer_of(signature, derivation.terms, derivation.minimum, program=derivation.program)
    return replace(
        answer,
        conditions=formula.conditions,
        repairs=derivation.repairs,
        rules=derivation.rules,
        typical=typical,
        source=Source("formula", formula.text),
    ), formula
