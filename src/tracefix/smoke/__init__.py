"""The workflow of `smoke`: sampling a folder, and running the user's simulator on the sample."""
