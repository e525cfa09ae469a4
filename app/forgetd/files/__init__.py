"""Files as people save them. Errors give a row or a line, never what it holds."""
