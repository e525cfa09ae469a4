"""The HTTP interface. A route makes one call into the folder of its noun."""
