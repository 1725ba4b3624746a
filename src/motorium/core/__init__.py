"""Errors, array checks, predictions and the saved-file format."""
