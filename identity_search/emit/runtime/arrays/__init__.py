"""Routines for NumPy. They work on floats, and on objects such as Python's integers and fractions."""

from typing import Any, TypeAlias

import numpy as np

AnyArray: TypeAlias = np.ndarray | Any
"""With no axes, it may be a bare number."""
