"""Codes: the side that each class takes in each two-class machine."""
