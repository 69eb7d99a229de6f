"""Built-in panels and reports on particular back ends and kinds of data."""
