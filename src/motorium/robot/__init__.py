"""Robots as flat arrays: loading, export, kinematics and dynamics."""
