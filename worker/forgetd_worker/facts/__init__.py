"""Spans in; facts, their probes and decoys, and the retain set out."""
