"""Registered models and their lines of versions."""
