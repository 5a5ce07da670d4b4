"""What is derived from the encoded rows within a fold, once for all the learners of that fold."""
