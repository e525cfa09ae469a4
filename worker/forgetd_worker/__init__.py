"""The forgetd worker. Start reading at `pipeline.py`."""

import forgetd  # noqa: F401  # Its import hook also serves this package's old paths.
