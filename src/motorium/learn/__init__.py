"""Regression that knows nothing of robots."""
