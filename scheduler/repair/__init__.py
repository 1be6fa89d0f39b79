"""What an operator does to runs that have gone wrong."""
