"""Time, memory and storage, each as a ratio within one run."""
