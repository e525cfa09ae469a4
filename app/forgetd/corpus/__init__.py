"""Searching training files for people, in constant memory."""
