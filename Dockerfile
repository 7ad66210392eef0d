FROM python:3.11-slim-bookworm

# LightGBM needs libgomp, and a search in a repository needs Git.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY aide_tree /src/aide_tree
COPY templates /src/templates
COPY example_tasks /src/example_tasks
# Such as torch,boosters.
ARG EXTRAS=""
RUN pip install --no-cache-dir "/src${EXTRAS:+[$EXTRAS]}" && rm -rf /src

# Open to all, as /tmp is, because --user may name an id that the image does not know.
RUN useradd --uid 1000 --no-create-home aide \
    && install -d -m 1777 /home/aide /app /app/logs /app/workspaces \
    && install -d /data
ENV HOME=/home/aide
USER 1000:1000
WORKDIR /app
VOLUME ["/data", "/app/logs", "/app/workspaces"]

ENTRYPOINT ["aide"]
CMD ["--help"]
