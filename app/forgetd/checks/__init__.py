"""Deployment checks: asking an endpoint elsewhere for the secrets that a model's erasures removed."""
