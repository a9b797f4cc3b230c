"""Secrets, their keys, names, links and leases, as the function and the operator's commands both store them."""
