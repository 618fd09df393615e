"""The fitted model: an expansion, and a decoder that turns its scores into classes."""
