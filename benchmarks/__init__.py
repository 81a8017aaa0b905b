"""Measurements, not tests: nothing here asserts a time in CI. See docs/performance.md."""
