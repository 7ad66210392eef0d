# Build from the root of aide-tree: docker build -t aide-tree-agent -f benchmarks/mle_bench/Dockerfile .
FROM mlebench-env:latest

COPY pyproject.toml README.md LICENSE /src/
COPY aide_tree /src/aide_tree
COPY templates /src/templates
COPY example_tasks /src/example_tasks
RUN /opt/conda/envs/agent/bin/python -m venv /opt/aide \
    && /opt/aide/bin/pip install --no-cache-dir /src \
    && rm -rf /src

ARG SUBMISSION_DIR=/home/submission
ARG LOGS_DIR=/home/logs
ARG CODE_DIR=/home/code
ARG AGENT_DIR=/home/agent
ENV SUBMISSION_DIR=$SUBMISSION_DIR LOGS_DIR=$LOGS_DIR CODE_DIR=$CODE_DIR AGENT_DIR=$AGENT_DIR
RUN mkdir -p "$SUBMISSION_DIR" "$LOGS_DIR" "$CODE_DIR"
COPY benchmarks/mle_bench $AGENT_DIR

# No USER: the base image starts its grading server as root, and opens these folders to the agent's user.
