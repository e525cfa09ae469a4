"""The methods. Each turns a forget set and a retain set into a delta, and decides no gate."""
