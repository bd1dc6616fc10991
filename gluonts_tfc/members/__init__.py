"""What can join the blend, and the blend itself."""
