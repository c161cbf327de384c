"""Running rules over files and folders, grading what they find, and suggesting a fix."""
