"""The demo: one simulated arm, from its first motion to its work."""
