"""The forgetd service: its API, database and queue. Nothing in this package imports torch."""

import sys
from importlib.metadata import version

from forgetd.compat.hook import Finder

__version__ = version("forgetd")

sys.meta_path.insert(0, Finder())
