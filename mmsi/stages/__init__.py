"""The stages, and what is planned from them."""
