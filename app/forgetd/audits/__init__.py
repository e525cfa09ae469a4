"""Deep audits: published attacks on a version, each beside a control on strangers."""
