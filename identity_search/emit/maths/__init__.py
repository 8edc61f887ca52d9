"""Mathematics for people to read: what the text, LaTeX and picture exports have in common."""
