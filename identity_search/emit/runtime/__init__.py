"""The routines that exported code calls. An export carries a copy of those that it needs, and imports none of them.

`arrays` is for NumPy, `tensors` for PyTorch and `octave` for MATLAB and Octave. A routine has the same name and
arguments in all three. It works along the first axis; batch axes follow, and then any further axes of the weights.
"""
