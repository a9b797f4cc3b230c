"""Tokens and signatures that are made from a stored secret, so that the secret itself reaches no API."""
