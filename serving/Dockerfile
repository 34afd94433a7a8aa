# From the repository's root: docker build -f serving/Dockerfile -t relens-server .
FROM python:3.11-slim-bookworm
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source" \
    && useradd --uid 10001 --create-home relens
USER 10001
WORKDIR /home/relens
EXPOSE 8080
ENTRYPOINT ["relens", "serve", "--host", "0.0.0.0"]
