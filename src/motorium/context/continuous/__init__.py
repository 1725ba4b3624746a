"""Payloads of any size: the augmented model, weighing a log, and the causal filter."""
