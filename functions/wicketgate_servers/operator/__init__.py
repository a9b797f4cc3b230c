"""What runs on the operator's machine. It is never bundled."""
