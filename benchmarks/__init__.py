"""Measurements of speed, memory and savings. They are run by hand, and are no part of CI."""
