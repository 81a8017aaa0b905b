"""Class: a student joins the board here, and the teacher sees it."""
