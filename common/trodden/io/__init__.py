"""Files, tables, databases and HTTP: how things are read, written and served."""
