"""How the weights that ship with forgetd are made."""
