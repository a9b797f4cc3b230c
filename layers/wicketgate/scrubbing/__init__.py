"""Removes secret values, however they were encoded by accident, from text on its way to an agent."""

from wicketgate.scrubbing.scrubber import Scrubber

__all__ = ["Scrubber"]
