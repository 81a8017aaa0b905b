"""The Text tab: what the model will learn from, and how it becomes numbers."""
