"""A deep audit: attacks that recover what passed the gates, each beside a control on strangers."""
