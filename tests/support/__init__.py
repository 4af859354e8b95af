"""What tests and benchmarks share: a safe environment, real servers and a real browser."""
