"""Whole motions by inference: message passing over the tasks of IK, among obstacles."""
