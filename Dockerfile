# Building the wheel fetches Node and builds the dashboard. Neither Node nor npm reaches the image.
FROM python:3.13-slim AS build

COPY . /src
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /src

FROM python:3.13-slim AS installed

COPY requirements/runtime.txt /tmp/requirements.txt
RUN pip install --no-cache-dir -r /tmp/requirements.txt

COPY --from=build /wheels /wheels
RUN pip install --no-cache-dir --no-deps /wheels/*.whl \
    && rm -r /wheels \
    && useradd --uid 10001 --create-home fleetgraph \
    && install -d -o fleetgraph -m 700 /data

# Otherwise every new container would fetch helm, and could not where it has no way out.
FROM installed AS helm

RUN python -c "import asyncio, shutil; from adapters.toolchain import HELM, locate; shutil.copy(asyncio.run(locate(HELM)), '/helm')"

FROM installed

COPY --from=helm /helm /usr/local/bin/helm

# It writes only to /data and /tmp, so the rest may be read-only.
USER 10001
ENV FLEETGRAPH_HOST=0.0.0.0 FLEETGRAPH_DATA_DIR=/data FLEETGRAPH_CACHE_DIR=/data/cache
VOLUME /data
EXPOSE 8000
# The certificate is for the public name, and this check sends no secret.
HEALTHCHECK --start-period=60s CMD python -c "import httpx; httpx.get('http${FLEETGRAPH_TLS_CERT_FILE:+s}://127.0.0.1:${FLEETGRAPH_PORT:-8000}/readyz', verify=False, trust_env=False).raise_for_status()"
ENTRYPOINT ["fleetgraph"]
CMD ["serve"]
