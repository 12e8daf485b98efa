# The whole demo on one machine: `docker compose up` leaves a model in results/.
# Two private players hold generated data. They share no network and no volume.
name: nashplane-demo

x-confined: &confined
  # As process 1, a program would miss signals until it has set its handlers, and reap no orphans.
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A player's record of the rows that it has served, and the coordinator's unfinished runs.
x-home: &home { NASHPLANE_HOME: /site/state/home }

x-player-image: &player-image { context: ., dockerfile: players/Dockerfile }
x-coordinator-image: &coordinator-image { context: ., dockerfile: coordinator/Dockerfile }

x-one-off: &one-off
  <<: *confined
  network_mode: none
  healthcheck: { disable: true }

x-player: &player
  <<: *confined
  build: *player-image
  environment: *home
  depends_on:
    provision: { condition: service_completed_successfully }
    sample: { condition: service_completed_successfully }

services:
  provision:
    <<: *one-off
    build: *coordinator-image
    command: provision /study --players cases controls
    volumes:
      - authority:/study/authority
      - coordinator-kit:/study/coordinator
      - cases-kit:/study/cases
      - controls-kit:/study/controls

  sample:
    <<: *one-off
    build: *player-image
    entrypoint: [sh, -ec]
    command:
      - |
        nashplane demo --write-sample /tmp/sample
        for class in cases controls; do
          cp /tmp/sample/$$class.csv /sample/$$class/rows.csv
          cp /tmp/sample/bounds.csv /sample/$$class/
        done
    volumes:
      - cases-rows:/sample/cases
      - controls-rows:/sample/controls

  # Docker makes a missing folder for root alone. This one step as root gives it to the owner of
  # this file, and lets the coordinator's group write to it.
  results-folder:
    <<: *one-off
    build: *coordinator-image
    user: "0:0"
    cap_add: [CHOWN, FOWNER]
    entrypoint: [sh, -ec, 'chown "$$(stat -c %u /site/compose.yml):10001" results; chmod 775 results']
    volumes:
      - ./docker-compose.yml:/site/compose.yml:ro
      - ./results:/site/results

  cases:
    <<: *player
    networks: [cases]
    volumes:
      - ./players/private.toml:/site/player.toml:ro
      - cases-kit:/site/kit:ro
      - cases-rows:/site/rows:ro
      - cases-ledger:/site/state

  controls:
    <<: *player
    networks: [controls]
    volumes:
      - ./players/private.toml:/site/player.toml:ro
      - controls-kit:/site/kit:ro
      - controls-rows:/site/rows:ro
      - controls-ledger:/site/state

  # On a second `up` the checkpoint gives the same result again, and nothing more is spent.
  coordinator:
    <<: *confined
    build: *coordinator-image
    environment: *home
    command: >-
      solve cases@cases:7700 controls@controls:7700
      --kit kit --checkpoint state/run.checkpoint --model results/model.json
    networks: [cases, controls]
    volumes:
      - coordinator-kit:/site/kit:ro
      - checkpoint:/site/state
      - ./results:/site/results
    depends_on:
      cases: { condition: service_healthy }
      controls: { condition: service_healthy }
      results-folder: { condition: service_completed_successfully }

networks:
  cases: { internal: true }
  controls: { internal: true }

volumes:
  authority:
  checkpoint:
  coordinator-kit:
  cases-kit:
  cases-rows:
  cases-ledger:
  controls-kit:
  controls-rows:
  controls-ledger:
