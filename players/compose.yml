# One player on a host of its own. README.md says what to put beside this file.
name: nashplane-player

services:
  player:
    build: { context: .., dockerfile: players/Dockerfile }
    # The kit's key is readable by its owner alone.
    user: ${SITE_USER:?set SITE_USER in .env to the kit's owner as a container sees it; see README.md}
    init: true
    # The record of the rows that have been served must last as long as the ledger.
    environment: { NASHPLANE_HOME: /site/state/home }
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["${PLAYER_PORT:-7700}:7700"]
    volumes:
      - { type: bind, source: ./player.toml, target: /site/player.toml, read_only: true, bind: &existing { create_host_path: false } }
      - { type: bind, source: ./kit, target: /site/kit, read_only: true, bind: *existing }
      - { type: bind, source: ./rows, target: /site/rows, read_only: true, bind: *existing }
      # A folder, not a volume, so that `docker compose down --volumes` cannot erase the ledger.
      - { type: bind, source: ./state, target: /site/state, bind: *existing }
