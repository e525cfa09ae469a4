"""Erasing people one at a time from a model that was taught many, and judging what is left."""
