"""The one place where users' text is stored, always encrypted."""
