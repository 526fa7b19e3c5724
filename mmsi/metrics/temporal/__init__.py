"""The figures of the temporal tasks, as TimeChat's scorers compute them. A sample's figures are shares, not percent."""
