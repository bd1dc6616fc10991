"""The recipe for pre-training a TF-C encoder."""
