"""Prometheus metrics. Their labels are our own words and the names of models, never a caller's text."""
