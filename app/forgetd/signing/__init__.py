"""Signatures on reports: the keys, the formats, and checking them offline."""
