"""The result columns: building them, recording how they were made, and reading them back."""
