"""The Inside tab: one token through the whole model, and one step of learning."""
