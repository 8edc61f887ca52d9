"""The data that every stage shares: shapes, trees, grammars, diagrams, weights and answers."""
