"""The routines that exported code calls. An export carries a copy of those that it needs, and imports none of them.

`shared` holds each algorithm once, for NumPy and PyTorch. `arrays` (NumPy) and `tensors` (PyTorch) hold the primitives
that it is written in. `octave` is for MATLAB and Octave. A routine has the same name and arguments in every language.
It works along the first axis; batch axes follow, and then any further axes of the weights.
`symbolic` is for SymPy, and shares nothing with the others.

An export is put together by name, whatever the imports here say. So a shared module imports NumPy's primitives, and a
PyTorch export gets those of `tensors`. A routine in `arrays` or `tensors` overrides a shared one of the same name.
A shared routine that is imported from here misses those overrides, so test it as `emit.code.copying` assembles it.
"""

from typing import Any, TypeAlias

import numpy

Array: TypeAlias = Any
"""An array of NumPy or a tensor of PyTorch."""
xp: Any = numpy
"""The library, for the functions that both spell alike. An export has `np` or `torch`, and NumPy's no `device`."""
