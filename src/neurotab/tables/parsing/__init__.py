"""Text to numbers, dates and booleans, and inferring which of them a column holds."""
