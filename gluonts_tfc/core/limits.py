"""Sizes past which input is refused at once. All are far above real use."""

MAX_HORIZON = 10_000  # prediction_length + lead_time
MAX_CONTEXT_LENGTH = 20_000
MAX_SERIES_LENGTH = 50_000_000
MAX_NEIGHBOURS = 10_000
