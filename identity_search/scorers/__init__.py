"""Priors for the search, learned from solved targets. They see trees, and nothing of any formula."""
