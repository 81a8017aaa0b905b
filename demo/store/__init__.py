"""A visitor's texts and models. Only this package turns an id into a path."""
