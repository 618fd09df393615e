"""Codes, decoding, calibration and the joint formulations: classes in, machines out."""
