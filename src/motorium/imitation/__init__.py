"""Potentials learned from demonstrations."""
