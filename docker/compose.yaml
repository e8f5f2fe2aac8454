services:
  hermes:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    container_name: hermes
    command: ["gateway", "run"]
    restart: unless-stopped
    # Leaves room for the host on a 2 GB server.
    mem_limit: 1536m
    environment:
      HERMES_PLANNER_SHADOW: "1"
    volumes:
      - ${HOME}/.hermes:/opt/data
