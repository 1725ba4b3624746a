"""Inverse kinematics: the posterior over one step, and its iteration."""
