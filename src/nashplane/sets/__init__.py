"""Convex sets, known by their extreme points."""
