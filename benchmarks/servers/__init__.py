"""An erased adapter in the servers that companies run."""
