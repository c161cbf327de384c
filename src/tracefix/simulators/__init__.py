"""What each Accel-Sim release accepts and prints, its configuration files, and its logs."""
