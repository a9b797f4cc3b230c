"""What agents ask of people, and what people decide."""
