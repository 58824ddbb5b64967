"""The primitive operations, each with all its rules."""
