"""Few-label classification, beside MiniRocket and ablations."""
