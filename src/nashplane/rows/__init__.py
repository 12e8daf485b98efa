"""Row stores: what sits below a class's hull, in memory or split over shards."""
