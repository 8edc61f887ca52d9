"""The formula language: from text to a graph of scalar expressions."""
