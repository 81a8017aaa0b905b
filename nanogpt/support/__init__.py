"""What everything else stands on: errors and their sentences, files, the clock and the machine."""
