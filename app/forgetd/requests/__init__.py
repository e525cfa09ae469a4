"""Forget requests: what a caller may send, and what becomes of it."""
