"""The audit report of each request."""
