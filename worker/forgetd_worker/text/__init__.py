"""Spans, and where they fall among a model's tokens."""
