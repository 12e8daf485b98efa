"""Players as gRPC services, over mutual TLS."""
