"""The papers' experiments. Run one with `python -m experiments.NAME [--seeds N]`."""
