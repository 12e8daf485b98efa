# The coordinator's image. Build it from the project's root: docker build -f coordinator/Dockerfile .
FROM python:3.11-slim AS build
WORKDIR /source
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY src src
RUN python -m venv /opt/nashplane \
    && /opt/nashplane/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/nashplane /opt/nashplane
ENV PATH=/opt/nashplane/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/cache
# A new volume takes the owner of the folder that it is mounted on.
RUN install -d -o 10001 -g 10001 /cache /site/kit /site/state /site/results \
    /study/authority /study/coordinator /study/cases /study/controls
USER 10001:10001
WORKDIR /site
# The demo compiles the inner loops. Their cache stays writable, for other processors and users.
RUN nashplane demo && chmod -R a+rwX /cache
# A coordinator has no health service. It is fit to play while its kit is readable and in date.
HEALTHCHECK --interval=30s --timeout=20s \
    CMD ["python", "-c", "from nashplane.transport.grpc.kits import load_kit; load_kit('kit')"]
ENTRYPOINT ["nashplane"]
CMD ["--help"]
