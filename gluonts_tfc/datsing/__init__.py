"""DATSING: pre-trained N-BEATS, soft-DTW neighbours and adversarial adaptation."""
