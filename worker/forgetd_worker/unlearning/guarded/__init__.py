"""The default method, `seul_guarded`."""
