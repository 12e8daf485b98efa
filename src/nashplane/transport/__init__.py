"""The Player interface in process, over gRPC and on Ray."""
