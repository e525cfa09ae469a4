"""Annotation quality and speed, for every strategy beside Presidio."""
