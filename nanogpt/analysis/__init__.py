"""Measuring a model: its loss, its heads, and what it copied."""
