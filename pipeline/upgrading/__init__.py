"""Migrations of a project's files to the current format version."""
