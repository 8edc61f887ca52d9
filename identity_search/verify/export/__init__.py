"""The export that will run, beside the function itself: on the same containers and dtypes, and against the clock."""
