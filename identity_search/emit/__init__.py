"""An answer as text, LaTeX, JSON, pictures and code."""
