"""A proof by cases that two formulas are equal. It uses neither the diagrams nor the rules that derive programs.

`lowering` writes each side as a sum of `terms`, and `cancellation` shows that their difference is zero. The argument
has two parts. Terms have a value everywhere, and those of a node add up to the node wherever that has a value. Every
later step is an identity between sums of terms. No step looks at a sample.
"""
