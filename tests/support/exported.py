"""Running the exports for real."""

import re
import shutil
import subprocess

import numpy as np
import pytest
import sympy as sp

from identity_search.emit import matlab
from identity_search.emit import torch as torch_export
from identity_search.emit.numpy import run_module

needs_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def torch_function(answer):
    return run_module(torch_export.render(answer))


def in_matlab(array, kind="double"):
    """An array as an expression."""
    array = np.asarray(array)
    entries = " ".join(str(entry).strip("()") for entry in array.ravel("F"))
    return f"{kind}(reshape([{entries}], [{' '.join(map(str, (*array.shape, 1, 1)))}]))"


def in_octave(folder, calls):
    """For each answer and its arguments as Octave text: the result, with 8 axes, or the message of the error."""
    if not shutil.which("octave"):
        pytest.skip("Octave is not installed")
    script = []
    for number, (answer, arguments) in enumerate(calls):
        source = matlab.render(answer).replace("= fast(", f"= fast{number}(", 1)
        (folder / f"fast{number}.m").write_text(source, encoding="utf-8")
        show = "printf('= %s ', class(r)); printf('%.17g ', size(r, 1:8), full(real(r)), full(imag(r)));"
        script.append(f"try; r = fast{number}({arguments}); {show} catch e; printf('%s', e.message); end; disp('');")
    (folder / "calls.m").write_text("\n".join(script))
    command = ["octave", "--no-gui", "--norc", "--quiet", "calls.m"]
    lines = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120).stdout.splitlines()
    return [_parsed(*line.split()[1:]) if line.startswith("= ") else line for line in lines]


def _parsed(kind, *words):
    real, imaginary = np.array(words[8:], {"single": np.float32, "double": float, "logical": float}[kind]).reshape(
        2, -1
    )
    return (real + 1j * imaginary if imaginary.any() else real).reshape(list(map(int, words[:8])), order="F")


def with_eight_axes(array):
    return array.reshape(array.shape + (1,) * (8 - array.ndim))


class _Array(sp.ImmutableDenseNDimArray):
    """Each step of `subs` compares an array with itself, which SymPy's own class does entry by entry."""

    __hash__ = sp.ImmutableDenseNDimArray.__hash__

    def __eq__(self, other):
        return isinstance(other, sp.NDimArray) and self.args == other.args


def substituted(expression, values):
    table = {
        sp.IndexedBase(name) if np.ndim(value) else sp.Symbol(name): _Array(value) if np.ndim(value) else value
        for name, value in values.items()
    }
    result = expression.subs(table).doit()
    return result.tolist() if isinstance(result, sp.NDimArray) else result


def lambdified(expression, values, modules=None):
    symbols = [sp.IndexedBase(name) if np.ndim(value) else sp.Symbol(name) for name, value in values.items()]
    return sp.lambdify(symbols, expression, modules)(*values.values())


def latex_pages(folder, fragments, options="10pt"):
    document = [rf"\documentclass[{options}]{{article}}\usepackage{{amsmath,amssymb}}\begin{{document}}", *fragments]
    (folder / "all.tex").write_text("\n".join([*document, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-1500:]
    assert not re.findall("Overfull.*|Missing character.*", (folder / "all.log").read_text(errors="replace"))
    return int(re.search(r"\((\d+) pages?", done.stdout)[1])
