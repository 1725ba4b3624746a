"""A MuJoCo plant that differs from its description, as a real robot does."""
