"""The Experiments tab: a question, a guess, and twins that answer it."""
