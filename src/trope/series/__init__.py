"""A document's metaphors as a series: one style, the same characters, and a contact sheet."""
