"""Sky positions, the targets of a query, and matching one table to another."""
