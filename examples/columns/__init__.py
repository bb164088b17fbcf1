"""Examples of column physics."""
