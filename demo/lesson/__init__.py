"""The lesson: read from docs/, and shown step by step beside any tab."""
