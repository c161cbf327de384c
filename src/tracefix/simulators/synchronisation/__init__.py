"""Finding the barrier and mbarrier operations that stop release 2.0, without simulating time."""
