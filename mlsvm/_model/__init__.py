"""The fitted model: an expansion, a decoder, perhaps a calibration, and the classes."""
