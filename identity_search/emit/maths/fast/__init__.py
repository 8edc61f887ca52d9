"""A program as mathematics: simplified, with its loops as recurrences, transcribed step by step, and abbreviated."""
