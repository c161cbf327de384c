"""What all writing commands share: where each folder goes, and running the command there."""
