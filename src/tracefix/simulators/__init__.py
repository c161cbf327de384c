"""What each Accel-Sim release accepts, as data; its configuration files and its logs."""
