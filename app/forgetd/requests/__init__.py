"""Forget requests, with their previews, reviews, events and erasures."""
