# The coordinator on a host of its own. README.md says what to put beside this file.
name: nashplane-coordinator

services:
  coordinator:
    build: { context: .., dockerfile: coordinator/Dockerfile }
    # The kit's key is readable by its owner alone.
    user: ${SITE_USER:?set SITE_USER in .env to the kit's owner as a container sees it; see README.md}
    init: true
    # The checkpoints of unfinished private runs must outlive the container.
    environment: { NASHPLANE_HOME: /site/state/home }
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    command: >-
      solve ${FIRST_PLAYER:-} ${SECOND_PLAYER:-} ${MORE_PLAYERS:-}
      ${SITES:+--listen 0.0.0.0:7700 --sites ${SITES}}
      --kit kit --checkpoint state/run.checkpoint --model results/model.json ${SOLVE_OPTIONS:-}
    # For the SITES that dial out. `docker compose run` publishes it only with --service-ports.
    ports: ["${COORDINATOR_PORT:-7700}:7700"]
    volumes:
      - { type: bind, source: ./kit, target: /site/kit, read_only: true, bind: &existing { create_host_path: false } }
      - { type: bind, source: ./state, target: /site/state, bind: *existing }
      - { type: bind, source: ./results, target: /site/results, bind: *existing }
