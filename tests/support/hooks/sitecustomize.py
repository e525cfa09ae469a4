"""Python loads this into every process that a test starts, so the product needs no hooks of its own."""

import atexit
import gc
import os
import sys

# While torch is imported, the collector otherwise takes a fifth of the time and finds next to nothing.
gc.set_threshold(100_000, 20, 100)
atexit.register(gc.freeze)
# Only the `dev` extra brings these, and transformers imports whichever it finds.
sys.modules.update(dict.fromkeys(["scipy", "sklearn"]))

if "TRAP_FOLDER" in os.environ and "_tracker import" not in " ".join(sys.orig_argv):
    import traps

    traps.install()
