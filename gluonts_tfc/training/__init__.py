"""The one Lightning run behind every stage of both methods."""
