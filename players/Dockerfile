# A data holder's image. Build it from the project's root: docker build -f players/Dockerfile .
FROM python:3.11-slim AS build
# "[ray]" adds what a holder needs to split its rows over several actors.
ARG EXTRAS=""
WORKDIR /source
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY src src
RUN python -m venv /opt/nashplane \
    && /opt/nashplane/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRAS}"

FROM python:3.11-slim
COPY --from=build /opt/nashplane /opt/nashplane
ENV PATH=/opt/nashplane/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/cache
# A new volume takes the owner of the folder that it is mounted on.
RUN install -d -o 10001 -g 10001 /cache /site/kit /site/rows /site/state /sample/cases /sample/controls
USER 10001:10001
WORKDIR /site
# The demo compiles the inner loops. Their cache stays writable, for other processors and users.
RUN nashplane demo && chmod -R a+rwX /cache
EXPOSE 7700
HEALTHCHECK --interval=10s --timeout=20s --start-period=2m \
    CMD ["nashplane", "player", "--probe", "--config", "player.toml"]
ENTRYPOINT ["nashplane"]
CMD ["player", "--config", "player.toml"]
