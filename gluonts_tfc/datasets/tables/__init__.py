"""Users' tables, as files or frames."""
