"""What the NumPy, PyTorch and MATLAB exports have in common."""
