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
      solve ${FIRST_PLAYER:?set FIRST_PLAYER in .env} ${SECOND_PLAYER:?set SECOND_PLAYER in .env}
      --kit kit --checkpoint state/run.checkpoint --model results/model.json ${SOLVE_OPTIONS:-}
    volumes:
      - { type: bind, source: ./kit, target: /site/kit, read_only: true, bind: &existing { create_host_path: false } }
      - { type: bind, source: ./state, target: /site/state, bind: *existing }
      - { type: bind, source: ./results, target: /site/results, bind: *existing }
