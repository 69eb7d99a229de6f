"""Hubble types with calibrated uncertainties for galaxy tables."""
