"""What the tests and the benchmarks both need. It imports neither, and is not installed."""
