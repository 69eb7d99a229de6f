"""The parts of the recipe for the shipped ``image`` model."""
