"""Joint logs: reading, checking, resampling and differentiating."""
