# From the repository's root: docker build -f pipeline/Dockerfile -t relens-pipeline .
# Triton needs a C compiler when it first runs a kernel, which the full image has.
FROM python:3.11-bookworm
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[pipeline]" \
    && useradd --uid 10001 --create-home relens
USER 10001
WORKDIR /home/relens
ENV HF_HUB_OFFLINE=1
