"""From a frame to millimetres, and on to files and pages."""
