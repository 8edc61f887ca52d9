"""The data that every pass shares: formulas, diagrams and programs, with their sizes, weights and costs."""
