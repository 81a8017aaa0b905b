"""Who is asking, what they may ask for, and what all visitors share."""
