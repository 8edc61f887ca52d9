"""The functions that formulas and functions may call. `spellings` names them, as each library does."""
