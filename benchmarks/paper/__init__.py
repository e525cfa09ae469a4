"""The experiment of the SeUL paper (arXiv 2402.05813), at a size that two cores can run."""
