"""From what was done to a formula to the `Explanation` that a result keeps."""
