"""Runs the commands that the operator has declared, under a role that may do nothing."""
