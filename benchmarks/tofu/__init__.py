"""TOFU (arXiv 2401.06121), at a size that two cores allow."""
