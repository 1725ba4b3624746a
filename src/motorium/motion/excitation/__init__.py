"""Designing the motion from which a fit learns most."""
