FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY src src
COPY service service
COPY worker worker
RUN python -m venv --without-pip /opt/unbraid \
    && pip --python /opt/unbraid/bin/python install --no-cache-dir --constraint constraints.txt .

# One image for both parts: `api` by default, or `worker`.
FROM python:3.13-slim
RUN useradd --create-home --uid 10001 unbraid
COPY --from=build /opt/unbraid /opt/unbraid
ENV PATH=/opt/unbraid/bin:$PATH
USER 10001
WORKDIR /home/unbraid
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["unbraid"]
CMD ["api", "--host", "0.0.0.0"]
