"""The HTTP interface. A route makes one call into a workflow, or into the folder of its noun."""
