# From the repository's root: docker build -f deploy/Dockerfile -t comity:0.2.0 .
# Every node must have the same Python down to the patch version, so all use this one image.
FROM python:3.11-slim

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /tmp/comity
RUN pip install --no-cache-dir --constraint /tmp/comity/constraints.txt '/tmp/comity[cluster]' \
    && install -m 755 /tmp/comity/deploy/start-ray.sh /usr/local/bin/start-ray.sh \
    && rm -rf /tmp/comity \
    && useradd --create-home --uid 1000 comity \
    && install -d -o comity /work

USER 1000
WORKDIR /work
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
CMD ["comity", "--help"]
