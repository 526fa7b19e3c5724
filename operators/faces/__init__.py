"""The faces stage and its models."""
