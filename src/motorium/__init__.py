"""Learn a robot's dynamics from its logs, with uncertainty and nothing to tune."""

from lazy_loader import attach_stub

# Each name in `__init__.pyi` is imported on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
