"""What is learnt about each training column, and the rows that a network sees."""
