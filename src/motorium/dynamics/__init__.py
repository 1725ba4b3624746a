"""Inverse and forward models: rigid body, drives and a learned residual."""
