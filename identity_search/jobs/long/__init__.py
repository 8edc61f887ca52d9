"""Long runs: checkpoints, clusters, and the job that uses them."""
