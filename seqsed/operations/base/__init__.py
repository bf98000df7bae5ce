"""What all operations share: requests, executors and observers."""
