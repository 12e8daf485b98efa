"""Experiments, plots and pages, all made from the records of rounds."""
