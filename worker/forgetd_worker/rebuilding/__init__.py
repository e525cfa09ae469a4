"""Distilling a version into weights that never held what was erased from it."""
