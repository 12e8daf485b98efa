"""Estimators, the saved model and risk measures."""
