"""Speed, memory and accuracy, beside the peers in the same run."""
