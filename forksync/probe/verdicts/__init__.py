"""From the two trees' replies to the evidence for each change."""
