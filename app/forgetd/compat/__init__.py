"""Import paths of earlier releases. Nothing in forgetd itself uses them.

`app.py` and `worker.py` each hold three tables of strings, which `hook.py` serves:

    MOVED    {"old.module": "new.module"}, the same module object; {"old.folder.*": "new.folder.*"} for many
    SPLIT    {"old.module": ("new.module", ...)}, searched in order for any public name that the old one lacks
    RENAMED  {"old.module:name": "new.module:name"}

A module in SPLIT or RENAMED may still exist. One that moved, and also lost names, belongs in SPLIT.
"""
