# Laid over compose.yml for a player that dials out: it publishes no port. See README.md.
services:
  player:
    ports: !reset []
