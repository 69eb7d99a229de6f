"""The steps that build the shipped catalogue models."""
