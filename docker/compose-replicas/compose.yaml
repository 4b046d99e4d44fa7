# Two copies of an app, each with its own Postern, and one PostgreSQL store that they share.
# From this folder: docker compose up --build
# The status pages are at http://localhost:7071/ and http://localhost:7072/.
name: postern-replicas-example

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

# A network dies with the container that owns it. So one that does nothing owns it, and an app and its Postern join it:
# they reach each other on localhost, and either can restart. Both publish their ports there.
x-network: &network
  image: debian:12-slim
  command: [sleep, infinity]
  user: "65534:65534"
  init: true
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped

x-app: &app
  <<: *python
  command: [python3, -m, demo.app, "http://localhost:7070"]

x-postern: &postern
  build: ../..
  environment:
    <<: *secret
    # Given apart from the URL, a password needs no percent-encoding.
    PGPASSWORD: &password ${STORE_PASSWORD:-only-a-demo}
  volumes:
    # The folder, since a mounted file stays as it was when an editor replaces it.
    - ./config:/etc/postern:ro
  # Large request bodies wait here between asks.
  tmpfs:
    - /tmp:size=256m,mode=1777
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Above shutdown.graceMs, so that calls under way can finish.
  stop_grace_period: 30s
  restart: unless-stopped
  depends_on:
    database:
      condition: service_healthy

services:
  network-1:
    <<: *network
    ports:
      - 127.0.0.1:7071:7071

  network-2:
    <<: *network
    ports:
      - 127.0.0.1:7072:7071

  app-1:
    <<: *app
    network_mode: service:network-1
    depends_on:
      postern-1:
        condition: service_healthy

  app-2:
    <<: *app
    network_mode: service:network-2
    depends_on:
      postern-2:
        condition: service_healthy

  postern-1:
    <<: *postern
    network_mode: service:network-1

  postern-2:
    <<: *postern
    network_mode: service:network-2

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: postern
      POSTGRES_PASSWORD: *password
      POSTGRES_DB: postern
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first, temporary server listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postern]
      interval: 2s
      retries: 30
    restart: unless-stopped

  api:
    <<: *python
    command: [python3, -m, demo.api, 0.0.0.0, "8080"]
    environment: *secret

volumes:
  database:
