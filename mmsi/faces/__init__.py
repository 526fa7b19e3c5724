"""What follows from face tracks: names, who speaks, and who looks at whom."""
