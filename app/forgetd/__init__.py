"""The forgetd service: its API, database and queue. Nothing in this package imports torch."""

from importlib.metadata import version

__version__ = version("forgetd")
