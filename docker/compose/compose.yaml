# An app, Postern beside it, and the demo API. From this folder: docker compose up --build
# The status page is at http://localhost:7071/.
name: postern-example

x-python: &python
  image: python:3.12-slim
  user: "65534:65534"
  init: true
  restart: unless-stopped
  working_dir: /example
  volumes:
    - ../../integration/demo:/example/demo:ro

x-secret: &secret
  DEMO_CLIENT_SECRET: ${DEMO_CLIENT_SECRET:-only-a-demo}

services:
  # A network dies with the container that owns it. So one that does nothing owns it, and the app and Postern join it:
  # they reach each other on localhost, and either can restart. Both publish their ports here.
  network:
    image: debian:12-slim
    command: [sleep, infinity]
    user: "65534:65534"
    init: true
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    ports:
      - 127.0.0.1:7071:7071

  app:
    <<: *python
    command: [python3, -m, demo.app, "http://localhost:7070"]
    network_mode: service:network
    depends_on:
      postern:
        condition: service_healthy

  postern:
    build: ../..
    image: postern
    network_mode: service:network
    environment: *secret
    volumes:
      # The folder, since a mounted file stays as it was when an editor replaces it.
      - ./config:/etc/postern:ro
      - store:/var/lib/postern
    # Large request bodies wait here between asks.
    tmpfs:
      - /tmp:size=256m,mode=1777
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Above shutdown.graceMs, so that calls under way can finish.
    stop_grace_period: 30s
    restart: unless-stopped

  api:
    <<: *python
    command: [python3, -m, demo.api, 0.0.0.0, "8080"]
    environment: *secret

volumes:
  store:
