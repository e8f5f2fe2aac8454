# Hermes's official image with the planner installed. Rebuild it after each pull of the base.
ARG BASE=nousresearch/hermes-agent:latest
FROM ${BASE}

USER root
COPY . /tmp/hermes-planner
# Hermes's environment has no pip, and its image writes no bytecode at run time.
RUN --mount=from=astral/uv:latest,source=/uv,target=/tmp/uv \
    /tmp/uv pip install --no-cache --compile-bytecode --python /opt/hermes/.venv/bin/python "/tmp/hermes-planner[proxy]" \
    && rm -rf /tmp/hermes-planner
