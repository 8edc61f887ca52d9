"""The slow side as a graph of scalar expressions: its nodes, their arithmetic, and what can be read off them."""
