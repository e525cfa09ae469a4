"""A thousand erasures among thousands of people."""
