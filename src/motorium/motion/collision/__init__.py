"""Keeping a robot clear of itself and of a scene: shapes, distances, certificates, routes."""
