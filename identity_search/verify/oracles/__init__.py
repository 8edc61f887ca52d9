"""The values of a slow side, by brute force on a formula or by calling a function."""
