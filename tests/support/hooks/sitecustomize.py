"""Python loads this into every process of a stack under test, so the product needs no hooks of its own."""

import os
import sys

if "TRAP_FOLDER" in os.environ and "resource_tracker" not in " ".join(sys.orig_argv):
    import traps

    traps.install()
