"""The 3-D viewer. Drawing needs viser, which is the extra `view`."""
