"""The coordinator: the loop, the strategies, the certificate and the result."""
