"""Watching a running robot, and controlling it with a model that keeps learning."""
