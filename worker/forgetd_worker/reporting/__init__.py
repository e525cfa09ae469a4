"""Findings as a report."""
