"""The default method: expectation propagation over a step, a prior and a noise model."""

from .method import Auto
from .parts import Moments, Prior, Setting, Summary

__all__ = ["Auto", "Moments", "Prior", "Setting", "Summary"]
