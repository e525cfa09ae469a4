"""`seul_guarded`: forgetting one person and nobody else. Start reading at `erasure.py`."""
