"""Three hosts on one machine, and the faults that a run on them must outlast."""
