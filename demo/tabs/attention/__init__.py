"""Attention: what each head looks at, for any text."""
